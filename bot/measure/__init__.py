"""Turns a commit into an install, runs the suite there, and returns a Run."""
