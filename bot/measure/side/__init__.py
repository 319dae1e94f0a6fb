"""Runs the tests or the export command of one side."""
