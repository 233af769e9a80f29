"""Search settings on some scenarios, and judge the finalists on the rest."""
