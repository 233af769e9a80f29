"""Rare failures by adaptive importance sampling in standard normal space."""
