"""Text notebooks and pairs, through jupytext. Only `detect` works without it."""
