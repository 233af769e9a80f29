"""One file for each question that a table of trials can answer."""
