"""Short rules under which a metric is worse."""
