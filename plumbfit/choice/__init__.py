"""Choosing among several fits, or averaging them."""
