"""Finds what the PR could have broken and the Runs do not show."""
