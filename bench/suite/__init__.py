"""Conversion of a YAML suite to a validated `Experiment`."""
