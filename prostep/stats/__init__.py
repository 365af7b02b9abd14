"""Intervals, AUROC and logistic regression."""
