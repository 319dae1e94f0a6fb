"""The name of a side that holds uncommitted edits."""

WORKING_TREE = "working tree"  # a Run's label
