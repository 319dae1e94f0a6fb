"""Writes the model that breaks a PR. It runs none itself, and needs no torch."""
