"""The report as rows."""
