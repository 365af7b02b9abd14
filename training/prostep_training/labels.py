"""The label format, which lives in the core because `prostep review` writes it."""

from prostep.labels import CHECKS, FORMAT, ORIGINS, Label, read_labels

__all__ = ["CHECKS", "FORMAT", "ORIGINS", "Label", "read_labels"]
