"""Reads .pte, .bpte and .ptd files."""
