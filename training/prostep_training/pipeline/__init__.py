"""Plan the stages of `prostep-train run` from a recipe."""
