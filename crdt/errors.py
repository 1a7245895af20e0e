"""Failures that a person can act on. Anything else that is raised is a bug."""


class PeerError(Exception):
    """A failure with a message that names its cause, and a hint that says what to do next."""

    exit_code = 1

    def __init__(self, message: str, *, hint: str = "") -> None:
        super().__init__(message)
        self.hint = hint


class Malformed(PeerError):
    """Data is corrupt, forged or over a size limit."""


class Damaged(PeerError):
    """A file in the data folder is damaged."""

    def __init__(self, message: str) -> None:
        super().__init__(message, hint="Run `peer verify`, which saves all that can be read.")


class BadArguments(PeerError):
    """A command was called with arguments that it cannot take."""

    exit_code = 2


def is_damage(error: BaseException | None) -> bool:
    """Say whether an error of SQLite's comes from a damaged file, rather than from a full disk or a lock."""
    import sqlite3  # slow to import, and some commands load this module before they need it

    if not isinstance(error, sqlite3.DatabaseError):
        return False
    code = getattr(error, "sqlite_errorcode", None)
    if code is None:  # Python's own errors have no code
        return "decode" in str(error)
    if code == sqlite3.SQLITE_ERROR:
        return str(error).startswith(("no such", "unsupported file format"))
    return code == sqlite3.SQLITE_IOERR_READ or code & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def as_damage(error: BaseException) -> Damaged | None:
    """Return the error to show if SQLite has met a damaged file, which may be the log or the index."""
    return Damaged(f"A file in the data folder is damaged: {error}.") if is_damage(error) else None
