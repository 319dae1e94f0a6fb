"""Models that are written at review time. Only `eager.py` and `catalogue.py` need torch."""
