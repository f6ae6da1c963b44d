"""What stands behind `use`."""
