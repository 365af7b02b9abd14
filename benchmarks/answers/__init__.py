"""Benchmarks that ask whole questions and score the answers."""
