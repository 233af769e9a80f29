"""Priors: of one number, of vectors, and those that depend on earlier parameters."""
