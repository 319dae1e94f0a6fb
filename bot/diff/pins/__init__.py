"""Reads which packages a commit asks for."""
