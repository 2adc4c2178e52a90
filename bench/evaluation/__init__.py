"""Evaluation of stored predictions into result tables and diagnostics."""
