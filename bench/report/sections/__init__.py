"""Report sections, each of which converts results to paragraphs, tables and figures."""
