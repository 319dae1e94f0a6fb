"""Judges the cases that pass, fail, come or go."""
