"""Posteriors, credible regions and evidence.

Any model      `fitting` takes `priors/` and `likelihoods`, integrates them in `engine/`, whose
               docstring follows the pipeline, and returns one of `results/`.
Closed forms   `conjugate` and `gaussians` are `updates` of one parameter or two, and `hierarchies`
               are `pooled` groups. They rest on the conjugate `families` and their `compounds`.
"""
