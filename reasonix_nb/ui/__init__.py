"""Events in, widgets or text out."""
