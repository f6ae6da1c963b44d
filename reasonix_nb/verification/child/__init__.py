"""One side of a check: the process that runs a notebook and records its results.

It runs on the kernel's interpreter. This package, and the modules that it imports from the one
above, therefore keep to Python 3.9, the standard library, IPython and relative imports.
"""
