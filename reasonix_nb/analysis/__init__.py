"""Static analysis of cells: scopes, dataflow, lint and rename."""
