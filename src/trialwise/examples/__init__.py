"""Simulators to learn from."""
