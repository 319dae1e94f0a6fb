"""Writes a script for each cause of a regression, in the job that runs the PR's code."""
