"""Posteriors that have no closed form, read from draws."""
