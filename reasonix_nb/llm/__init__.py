"""The chat-completions protocol."""
