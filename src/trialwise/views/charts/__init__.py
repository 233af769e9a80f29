"""Altair charts, imported only when one is drawn."""
