"""The report as Markdown, or for a terminal."""
