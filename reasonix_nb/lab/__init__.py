"""Prefix caching for teaching, and the practice server."""
