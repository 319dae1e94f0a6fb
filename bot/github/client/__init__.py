"""Requests to GitHub's API."""
