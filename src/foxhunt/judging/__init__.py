"""Scores, the verdict and the report."""
