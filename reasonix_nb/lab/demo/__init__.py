"""The demo notebook and its scripted replies."""
