"""Task planning, caching, execution and result collection."""
