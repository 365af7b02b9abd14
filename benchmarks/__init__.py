"""Every measured figure of docs/benchmarks.md. Run `python -m benchmarks list` from a checkout."""
