"""Benchmarks of time and memory. Run each alone, on an idle machine."""
