"""The failures that a user can fix. Each message is one line that names the cause."""


class BarkforgeError(Exception):
    """A failure that the command line prints without a traceback."""

    exit_status = 2


class UserError(BarkforgeError, ValueError):
    """Bad input or set-up."""


class LinkError(BarkforgeError):
    """A fault on the link to a board, as opposed to a wrong result from it."""

    exit_status = 3
