"""Watches each lowering, in a suite's test, in any other test or in an export script."""
