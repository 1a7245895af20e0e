"""How a failure is shown: one line, what to do next, and never a traceback."""

import logging

from crdt.errors import PeerError, as_damage
from peer import home
from peer.runtime.untrusted import inert
from peer.wire import Unreachable

logger = logging.getLogger(__name__)
logger.addHandler(logging.NullHandler())


class Help(Exception):
    """Raised to end a command early. Its message is the help text to print."""


def explain(error: Exception) -> tuple[str, int]:
    """Return the text to print for an error, and the exit status."""
    if isinstance(error, Help):
        return str(error), 0
    if isinstance(error, Unreachable):
        error = PeerError(error.message, hint=error.hint)
    elif isinstance(error, OSError) and error.strerror:
        error = PeerError(f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}.")
    elif not isinstance(error, PeerError):
        error = _unexpected(error)
    text = f"peer: {error}\n"
    if error.hint:
        text += f"{error.hint}\n"
    return inert(text), error.exit_code


def _unexpected(error: Exception) -> PeerError:
    if damage := as_damage(error):
        return damage
    logger.error("A command failed", exc_info=error)
    hint = f"This is a bug in Peer. Please report it, with the end of {home.data_folder()}/{home.DIAGNOSTICS}."
    return PeerError(f"Unexpected {type(error).__name__}: {' '.join(str(error).split())[:300]}", hint=hint)
