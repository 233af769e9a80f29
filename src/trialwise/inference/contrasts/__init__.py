"""One candidate against another: a test and its bounds, in which no prior has a say."""
