"""Writers of the document model, one per output format."""
