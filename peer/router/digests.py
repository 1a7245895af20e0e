"""Deciding what an agent is shown of an output. A digest holds only what was counted or quoted."""

from typing import NamedTuple

from peer.router import commands, searches, texts
from peer.router.output import ROOMS, Output
from peer.router.settings import Depth, RouterSettings
from peer.tokens import tokens_in

SMALL = 2048  # characters
POINTER_LENGTH = 10
_DIGESTS = {"run": commands.digest, "read": texts.file_digest, "grep": searches.digest, "digest": texts.report_digest}


class Digest(NamedTuple):
    kind: str
    depth: Depth
    text: str | None  # None when the output is better shown as it is


def digest_of(
    output: Output, settings: RouterSettings, depth: Depth | None = None, pointer: str = "0" * POINTER_LENGTH
) -> Digest:
    kind = _kind_of(output)
    depth = depth or settings.depth_of(output.tool, kind)
    lines = _DIGESTS[output.tool](output, kind, ROOMS[depth])
    by_name = any(line.startswith(("Symbols: ", "Sections: ")) for line in lines)
    text = "\n".join([*lines, f"More: peer expand {pointer} [--lines A-B{' | --symbol NAME' * by_name}]\n"])
    # Expanding costs the agent a turn, which a small saving on a small output is not worth.
    worth = tokens_in(text) * (2 if len(output.text) < SMALL else 1) < tokens_in(output.text)
    return Digest(kind, depth, text if worth else None)


def _kind_of(output: Output) -> str:
    if output.tool == "run":
        return commands.kind_of(output)
    return texts.kind_of_file(output) if output.tool == "read" else "search" if output.tool == "grep" else "report"
