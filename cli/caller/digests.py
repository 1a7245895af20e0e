"""Asking the background peer for a digest of some output. Every `peer run` loads this, so it imports little."""

from cli import client
from peer.wire import Unreachable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from cli.flags import Parser

MAX_OUTPUT = 64 << 20
MIN_OUTPUT = 200  # bytes; a digest of less would be no shorter
ANSWER_SECONDS = 60.0
STDOUT, STDERR = 1, 2

Chunks = list[tuple[int, bytes]]  # what was printed and on which stream, in order


def parser_for(name: str, description: str | None) -> "Parser":
    """Return a parser with the options that all digest commands have."""
    from cli.flags import Parser

    parser = Parser(name, description)
    depths = "shallow", "normal", "deep"
    parser.add_argument("--depth", choices=depths, metavar="|".join(depths), help="how much the digest quotes")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    return parser


def print_digest(
    chunks: Chunks, tool: str, label: str, depth: str | None = None, json: bool = False, **facts: "Any"
) -> None:
    """Print a digest, or else the output exactly as it came: when it is short, binary or cannot be kept."""
    stdout = b"".join(data for stream, data in chunks if stream == STDOUT)
    stderr = b"".join(data for stream, data in chunks if stream == STDERR)
    answer = {}
    if MIN_OUTPUT < len(stdout) + len(stderr) <= MAX_OUTPUT and b"\0" not in stdout:
        fields = {"tool": tool, "label": label.encode(errors="replace"), "stdout": stdout, "stderr": stderr}
        try:
            connection = client.connect("route", timeout=ANSWER_SECONDS)
            connection.send(client.caller(), depth, fields | facts)
            (answer,) = connection.receive()
        except (Unreachable, OSError):
            pass
    if json:
        print_json(answer or {"text": (stdout + stderr).decode(errors="replace")}, exit=facts.get("status"))
    elif answer:
        client.write(STDOUT, answer["text"].encode())
    else:
        for stream, data in chunks:
            client.write(stream, data)
    if facts.get("stopped") and not answer:
        client.write(STDERR, f"peer: {facts['stopped']}\n".encode())


def print_json(answer: "dict[str, Any]", **more: object) -> None:
    import json

    client.write(STDOUT, json.dumps({"version": 1, "pointer": None} | answer | more).encode() + b"\n")
