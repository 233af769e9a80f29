"""From what a user names to one set of columns over many files."""
