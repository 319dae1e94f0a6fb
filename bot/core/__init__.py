"""The model and the rules. Pure: no I/O, torch or GitHub."""
