"""Processes, logs and the limits of this machine."""
