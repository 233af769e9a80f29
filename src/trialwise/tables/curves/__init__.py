"""Tables whose rows are steps of training runs."""
