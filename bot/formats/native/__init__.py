"""Native libraries and executables, by section and symbol."""
