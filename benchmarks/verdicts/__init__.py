"""Benchmarks of the verifier on labelled steps, claims, passages and traps."""
