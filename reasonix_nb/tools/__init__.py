"""The six tools, and the capabilities behind `use`."""
