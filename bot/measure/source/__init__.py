"""Reads commits, and sorts their files by what they affect."""
