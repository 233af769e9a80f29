"""The statistical toolkit: it takes arrays, and knows nothing of files, trials or reports."""
