"""How a failure is shown: one line, what to do next, and never a traceback."""

import logging

from cli.client import Unreachable
from crdt.errors import PeerError
from peer import home
from peer.api.untrusted import inert

logger = logging.getLogger(__name__)
logger.addHandler(logging.NullHandler())


class Help(Exception):
    """Ends a command early with the text that was asked for."""


def explain(error: Exception) -> tuple[str, int]:
    """Return the message and the exit status."""
    if isinstance(error, Help):
        return str(error), 0
    if isinstance(error, Unreachable):
        error = PeerError(error.args[0], hint=error.args[1])
    elif isinstance(error, OSError) and error.strerror:
        error = PeerError(f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}.")
    elif not isinstance(error, PeerError):
        logger.error("A command failed", exc_info=error)
        hint = f"This is a bug in Peer. Please report it, with the end of {home.data_folder()}/{home.DIAGNOSTICS}."
        error = PeerError(f"Unexpected {type(error).__name__}: {' '.join(str(error).split())[:300]}", hint=hint)
    return inert("".join(f"{line}\n" for line in (f"peer: {error}", error.hint) if line)), error.exit_code
