"""The textbook form: the collection's functions, called with a fit's own numbers."""
