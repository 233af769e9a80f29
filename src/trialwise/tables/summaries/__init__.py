"""Rows that sum up other rows, told from trials by the evidence of their figures."""
