"""Semantic and keyword search of the project."""
