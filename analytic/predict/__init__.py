"""Answers from the predictive distribution: bands, decisions and inverse prediction."""
