"""The report on a simulator's fidelity."""
