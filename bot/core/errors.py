"""The error that a user can cure."""


class InputError(Exception):
    """Bad usage or input. The message names the cause and the cure, and is shown as it is."""
