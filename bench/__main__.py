"""The entry point of `python -m bench`."""

from bench.cli.main import run_program

run_program()
