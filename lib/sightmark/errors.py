"""The errors that reach users as one message, without a traceback."""


class SightmarkError(Exception):
    """The run failed. The command line exits with 1."""


class InputError(SightmarkError):
    """Bad usage or input; the message names the cause and the remedy. Exits with 2."""
