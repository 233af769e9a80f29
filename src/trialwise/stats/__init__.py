"""Arrays in, frozen records out. No files, frames or printing."""
