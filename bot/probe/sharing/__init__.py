"""Shares what torch.export and run_decompositions give, between sides, flows and runs."""
