"""Construction of the task graph of an experiment."""
