"""The cross-validated pick."""
