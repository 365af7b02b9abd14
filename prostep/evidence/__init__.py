"""What policies and verifiers share: facts, claims, the reader, prompt text and citations."""
