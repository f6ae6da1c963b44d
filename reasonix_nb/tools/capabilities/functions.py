"""Functions in the notebook, offered to the model."""
