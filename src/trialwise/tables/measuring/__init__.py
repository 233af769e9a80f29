"""From cells to checked trials, with an account of every row."""
