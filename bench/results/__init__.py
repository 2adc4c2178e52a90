"""The results directory: its format, serialization and atomic replacement."""
