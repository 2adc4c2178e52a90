"""Adapters that expose third-party classes and functions as components."""
