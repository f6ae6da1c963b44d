"""Reading and writing .ipynb files."""
