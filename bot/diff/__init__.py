"""Reads two commits, and says what differs between them. It runs none of their code."""
