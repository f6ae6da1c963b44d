"""Pure functions that mend or refuse faulty tool calls."""
