"""Loads finished programs, and calls them as an app would."""
