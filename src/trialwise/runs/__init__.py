"""Candidates x scenarios become a folder of trials."""
