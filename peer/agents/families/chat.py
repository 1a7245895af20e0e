"""Messages in the form of OpenAI's chat API, which several agents store as they are."""

from typing import Any

from msgspec import Struct

from peer.agents.kit import tools
from peer.agents.kit.transcript import Transcript


class Function(Struct, gc=False):
    name: str | None = None
    arguments: Any = None


class ToolCall(Function, gc=False):
    """A tool call. Some agents put its name and arguments here, instead of under `function`."""

    id: str | None = None
    function: Function | None = None


def call(out: Transcript, tool_call: ToolCall) -> None:
    function = tool_call.function or tool_call
    tools.call(out, function.name or "", function.arguments, tool_call.id)
