"""Report generation: terminal, HTML, Word, LaTeX and Markdown output from stored results."""
