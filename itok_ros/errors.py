"""The error that users see."""


class ItokError(Exception):
    """Bad input or a missing resource. The message names the cause, and any fix."""
