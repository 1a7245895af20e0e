"""Failures that a person can act on. Anything else that is raised is a bug."""


class PeerError(Exception):
    """One line that names the cause, and one that says what to do next."""

    exit_code = 1

    def __init__(self, message: str, *, hint: str = "") -> None:
        super().__init__(message)
        self.hint = hint


class Malformed(PeerError):
    """Bytes that are not what they claim to be, or that pass a limit."""


class BadArguments(PeerError):
    exit_code = 2
