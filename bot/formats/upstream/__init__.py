"""Reads the reports of ExecuTorch's own pytest command."""
