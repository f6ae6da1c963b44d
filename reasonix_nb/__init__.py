"""A DeepSeek agent that runs inside the Jupyter kernel."""
