"""The loop, and what lasts between turns."""
