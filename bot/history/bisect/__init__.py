"""Finds the commit behind a finding."""
