"""Immutable data types: steps, verdicts, budgets and options."""
