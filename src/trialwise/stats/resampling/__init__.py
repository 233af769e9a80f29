"""Statistics of scores that sums cannot give: medians, tails and profiles."""
