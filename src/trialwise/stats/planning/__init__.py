"""How much testing a claim will take."""
