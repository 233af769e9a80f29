"""Medians, quantiles, trimmed and tail means: metrics that need the scores themselves."""
