"""Collection of finished tasks into result tables and the manifest."""
