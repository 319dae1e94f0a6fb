"""Argument parsing and wiring: the only place that reads the environment and builds clients."""
