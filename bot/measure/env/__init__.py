"""Gives each side a Python environment."""
