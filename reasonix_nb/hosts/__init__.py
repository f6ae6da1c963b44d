"""Where cells live and where they run."""
