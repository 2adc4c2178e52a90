"""Command-line interface: arguments, exit statuses and commands."""
