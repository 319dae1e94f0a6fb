"""Records which of the commit's code ran, and what it read."""
