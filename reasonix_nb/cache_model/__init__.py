"""A model of the prefix cache: segments, tokens, and where a request stops matching."""
