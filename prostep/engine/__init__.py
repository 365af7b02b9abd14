"""Answer a question: build the policy and verifier, run a search, and decide what is shown."""
