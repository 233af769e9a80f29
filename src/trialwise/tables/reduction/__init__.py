"""From trials to the sums of each cell."""
