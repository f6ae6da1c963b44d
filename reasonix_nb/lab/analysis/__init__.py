"""The cache lab: what the cache makes of a list of requests."""
