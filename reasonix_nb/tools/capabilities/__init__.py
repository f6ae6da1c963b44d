"""The capabilities that the model calls through the `use` tool."""
