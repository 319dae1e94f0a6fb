"""Cases of several ops together. Copied alone into the measured Python, so it imports no `bot`."""
