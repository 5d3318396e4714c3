"""The machinery that calls the collection with a fit's numbers. The models are one level up."""
