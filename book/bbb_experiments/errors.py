"""The errors that the command line reports in one line, without a traceback."""


class UserError(ValueError):
    """Something that the user can mend: a setting, a file or a folder. The message says what and how."""


class MissingExtra(UserError):
    """An optional package is not installed."""


class OutOfMemory(UserError):
    """A run is too large for this machine."""
