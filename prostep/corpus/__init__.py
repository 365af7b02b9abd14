"""Corpus readers, and the embedded retriever."""
