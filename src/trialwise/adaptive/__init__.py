"""Searches that choose their own trials. They alone use both `runs` and `study`."""
