"""A fitted model (`posteriors`), the answers that it gives, and comparisons of several."""
