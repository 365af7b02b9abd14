"""Run tasks: make their calls in sync, async or in batches, and keep them within a budget."""
