"""Finds, fetches or makes the commits to measure."""
