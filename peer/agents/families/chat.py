"""Messages in the form of OpenAI's chat API, which several agents store as they are."""

from typing import Any

from msgspec import Struct

from peer.agents.kit import tools
from peer.agents.kit.transcript import Transcript


class Function(Struct, gc=False):
    name: str | None = None
    arguments: Any = None


class ToolCall(Function, gc=False):
    """Some agents leave out the level `function`."""

    id: str | None = None
    function: Function | None = None


def call(out: Transcript, made: ToolCall) -> None:
    function = made.function or made
    tools.call(out, function.name or "", function.arguments, made.id)
