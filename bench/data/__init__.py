"""Table loading: file formats, schema inference, parsing and validation."""
