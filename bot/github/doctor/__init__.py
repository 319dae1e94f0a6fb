"""Checks an installation through the API, and says how to mend it."""
