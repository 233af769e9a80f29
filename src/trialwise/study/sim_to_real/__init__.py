"""A simulator against reality."""
