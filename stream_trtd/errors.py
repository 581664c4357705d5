"""Errors that the user can fix. The CLI prints them without a traceback."""


class UserError(Exception):
    """Base class. The message states the cause and, if there is one, the fix."""


class SettingError(UserError, ValueError):
    """A setting is missing, unknown or out of range."""


class StateError(UserError):
    """Stored state or a model file is corrupt, has a newer format, or was created with other settings."""


class EditError(UserError, ValueError):
    """A cluster edit was rejected. The state is unchanged."""


def get_first_line(error: Exception) -> str:
    """Return the first line of a library's `error`, or its class name if it has no message."""
    return str(error).strip().partition("\n")[0] or type(error).__name__
