"""The commands that people write in comments, a file for each."""
