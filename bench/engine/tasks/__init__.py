"""Task types: immutable descriptions of the steps of a fold, identified by content keys."""
