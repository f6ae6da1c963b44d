"""Cells and what can be said of them, with no network and no kernel."""
