"""Run a notebook before and after an edit, and compare."""
