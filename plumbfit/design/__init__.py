"""Formulas and bases: from a table to Φ and its one-pass summary."""
