"""Conversion of raw columns to typed values according to a schema."""
