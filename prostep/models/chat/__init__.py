"""Clients of chat models, and the retries around them."""
