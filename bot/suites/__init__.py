"""The suites that drpte brings. Like the probe, they run in the measured Python."""
