"""Posteriors, evidence and credible regions.

The model         priors, structured (vectors and hierarchies), entropy, likelihoods
Its integral      engine/, whose docstring follows the pipeline
The result        posteriors, with marginals, optima, contours, predictive and regions
Closed forms      conjugate, gaussians and hierarchies, on updates, pooled, families and compounds
Several models    comparison
"""
