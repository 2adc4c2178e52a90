"""The pivot table builder behind declared tables, `bench table` and the report's score tables."""
