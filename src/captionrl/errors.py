"""The one exception that reaches users as a message instead of a traceback."""


class UserError(Exception):
    """A fault that the user can mend. The message names the cause and, where there is one, the remedy."""
