"""Probabilities, rates and means of trials that are paired, clustered, grouped or weighted."""
