"""One side of a check: the process that runs a notebook and records its results."""
