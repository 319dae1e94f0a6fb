"""What the pushes to the default branch measured, and the PRs that they came from."""
