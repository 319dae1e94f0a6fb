"""What each command does, step by step. The command line and the API both call these."""
