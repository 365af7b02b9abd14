"""The bundled verifier, which splits a step into yes-or-no checks for a small model."""
