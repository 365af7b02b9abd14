"""Text handling with no knowledge of retrieval or verification."""
