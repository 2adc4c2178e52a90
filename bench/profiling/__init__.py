"""Shareable summaries of a dataset, with disclosure control."""
