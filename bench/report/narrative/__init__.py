"""The prose of the report."""
