"""A comparison as Markdown, terminal text, HTML or TSV."""
