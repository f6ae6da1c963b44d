"""The workspace, the draft, undo and stale cells."""
