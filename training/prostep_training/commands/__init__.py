"""One module for each `prostep-train` command."""
