"""Checks for data problems that can bias scores. They record diagnostics and modify no data."""
