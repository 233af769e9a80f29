"""Files and frames become one lazy, checked table."""
