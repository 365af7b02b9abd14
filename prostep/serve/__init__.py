"""The verifier as an HTTP service, and its client. Only the service needs the `serve` extra."""
