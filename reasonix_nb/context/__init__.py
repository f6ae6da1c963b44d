"""What the model has been sent, and what it cost."""
