"""The command line. Each command parses its arguments, calls a task and prints the result."""
