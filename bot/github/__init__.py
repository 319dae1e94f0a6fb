"""Publishes results on pull requests. Never runs a pull request's code."""
