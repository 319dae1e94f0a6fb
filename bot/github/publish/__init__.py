"""Keeps each PR's comment, labels and check current."""
