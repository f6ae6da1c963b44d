"""Find the differences between two runs."""
