"""Deciding what an agent is shown of an output. A digest holds only what was counted or quoted."""

from typing import NamedTuple

from peer.features.digests import commands, searches, texts
from peer.features.digests.output import LIMITS, Output
from peer.features.digests.output_cache import POINTER_LENGTH
from peer.features.digests.settings import Depth, DigestSettings
from peer.runtime.tokens import tokens_in

SMALL = 2048  # characters
_DIGESTS = {"run": commands.digest, "read": texts.file_digest, "grep": searches.digest, "digest": texts.report_digest}


class Digest(NamedTuple):
    kind: str
    depth: Depth
    text: str | None  # None when the output is better shown as it is


def digest_of(
    output: Output, settings: DigestSettings, depth: Depth | None = None, pointer: str = "0" * POINTER_LENGTH
) -> Digest:
    kind = _kind_of(output)
    depth = depth or settings.depth_of(output.tool, kind)
    lines = _DIGESTS[output.tool](output, kind, LIMITS[depth])
    has_outline = any(line.startswith(("Symbols: ", "Sections: ")) for line in lines)
    flags = "--lines A-B | --symbol NAME" if has_outline else "--lines A-B"
    text = "\n".join([*lines, f"More: peer expand {pointer} [{flags}]\n"])
    # Expanding costs the agent a turn, which a small saving on a small output is not worth.
    least_ratio = 2 if len(output.text) < SMALL else 1
    is_worthwhile = tokens_in(text) * least_ratio < tokens_in(output.text)
    return Digest(kind, depth, text if is_worthwhile else None)


def _kind_of(output: Output) -> str:
    if output.tool == "run":
        return commands.kind_of(output)
    if output.tool == "read":
        return texts.kind_of_file(output)
    return "search" if output.tool == "grep" else "report"
