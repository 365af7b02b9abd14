"""What turns a strategy's requests into calls, and runs them within a budget."""
