"""Results and failures as HTTP responses."""

import logging

from aiohttp import web
from msgspec import Struct

from crdt.errors import BadArguments, PeerError
from peer.api.versioned import as_json

logger = logging.getLogger(__name__)


class Failure(Struct):
    error: str
    hint: str = ""


class Nothing(Struct):
    """The result of an operation that has emitted all that it had to show."""


class Refused(PeerError):
    def __init__(self, status: int, message: str, *, hint: str = "") -> None:
        super().__init__(message, hint=hint)
        self.status = status


def reply(result: object, status: int = 200) -> web.Response:
    return web.Response(body=as_json(result or Nothing()), status=status, content_type="application/json")


def explained(error: Exception) -> tuple[Failure, int]:
    if isinstance(error, PeerError):
        status = error.status if isinstance(error, Refused) else 400 if isinstance(error, BadArguments) else 422
        return Failure(str(error), error.hint), status
    if isinstance(error, web.HTTPException):
        return Failure(f"{error.reason}.", "See /openapi.json."), error.status
    logger.error("A request failed", exc_info=error)
    return Failure(f"Peer failed: {type(error).__name__}.", "`peer doctor` may say why."), 500
