"""Scores against gold answers. Nothing that answers or judges a question may import this."""
