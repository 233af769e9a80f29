"""Files and frames, each read as batches of cells."""
