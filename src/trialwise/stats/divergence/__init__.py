"""Divergences between distributions, and between samples."""
