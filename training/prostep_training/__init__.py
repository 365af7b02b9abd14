"""Train the policy and verifier adapters that prostep loads. Its interface is the `prostep-train` command."""
