"""Where passages come from: a corpus of files, or the user's own retrievers."""
