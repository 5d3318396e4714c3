"""Cross-validation, and the comparison of models."""
