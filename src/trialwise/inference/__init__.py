"""From trials to estimates, contrasts and bounds. No files and no wording."""
