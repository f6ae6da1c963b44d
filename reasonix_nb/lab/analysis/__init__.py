"""The cache lab: predicted hits, misses and costs for a list of requests."""
