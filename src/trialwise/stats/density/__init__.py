"""Densities chosen by cross-validation."""
