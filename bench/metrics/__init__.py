"""Built-in metrics and their registry."""
