"""The jobs that measure a PR, and the files that pass between them."""
