"""Priors, posteriors, hierarchies and credible regions."""
