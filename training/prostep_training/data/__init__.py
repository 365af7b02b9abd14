"""Make training data: questions, demonstrations, labels and preference pairs."""
