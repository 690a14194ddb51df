"""The errors that a user is meant to read. Anything else that escapes is a bug."""


class InputError(Exception):
    """Bad input or usage. The message names the file or setting, the cause and the cure."""
