"""Quality measures for synthetic rows. See docs/reference/quality.md."""
