"""Sheets: a result's frames indexed and sorted for lookup, which wording and charts both use."""
