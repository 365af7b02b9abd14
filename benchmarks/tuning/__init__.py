"""Benchmarks of what training does to a policy."""
