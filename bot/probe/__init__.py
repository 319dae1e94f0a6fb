"""Runs inside the measured Python, so it needs only 3.10, pytest, torch and executorch."""
