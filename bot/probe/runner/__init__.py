"""Collects the tests, and runs them in forked workers."""
