"""Decides which of the base's cases, methods and ops are the head's too."""
