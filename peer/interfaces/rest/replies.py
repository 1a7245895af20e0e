"""Results and failures as HTTP responses."""

import logging

from aiohttp import web
from msgspec import Struct

from crdt.errors import BadArguments, PeerError
from peer.runtime.operation import as_json

logger = logging.getLogger(__name__)


class Failure(Struct):
    error: str
    hint: str = ""


class Nothing(Struct):
    """The result of an operation that has emitted all that it had to show."""


class Refused(PeerError):
    """An error that has an HTTP status of its own."""

    def __init__(self, status: int, message: str, *, hint: str = "") -> None:
        super().__init__(message, hint=hint)
        self.status = status


def reply(result: object, status: int = 200) -> web.Response:
    return web.Response(body=as_json(result or Nothing()), status=status, content_type="application/json")


def failure_of(error: Exception) -> Failure:
    """Return what a client is told of an error. An unexpected one is logged, and only its type is told."""
    if isinstance(error, PeerError):
        return Failure(str(error), error.hint)
    if isinstance(error, web.HTTPException):
        return Failure(f"{error.reason}.", "See /openapi.json.")
    logger.error("A request failed", exc_info=error)
    return Failure(f"Peer failed: {type(error).__name__}.", "`peer doctor` may say why.")


def status_of(error: Exception) -> int:
    if isinstance(error, Refused | web.HTTPException):
        return error.status
    if isinstance(error, BadArguments):
        return 400
    return 422 if isinstance(error, PeerError) else 500
