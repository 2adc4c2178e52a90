"""Execution of tasks in process, in worker processes or on a cluster."""
