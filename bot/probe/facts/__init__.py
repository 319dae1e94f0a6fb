"""A collector for each fact. `all_collectors` finds them."""
