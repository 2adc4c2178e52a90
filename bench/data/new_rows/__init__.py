"""Reading and validation of rows that a schema was not inferred from."""
