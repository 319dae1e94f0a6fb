"""Turns two Runs into a Report."""
