"""A file for each fact: how it is compared, and its findings. `catalogue` finds them all."""
