"""Validation designs, which split rows into training and test sets. One module per design."""
