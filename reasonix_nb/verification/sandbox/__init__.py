"""Keep a run away from the user's files."""
