"""Decides which earlier results still hold."""
