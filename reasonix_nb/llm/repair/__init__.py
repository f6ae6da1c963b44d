"""Pure functions that repair or reject faulty tool calls."""
