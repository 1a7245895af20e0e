"""The MCP tool `asset`."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated

from crdt.errors import PeerError
from peer.features.assets import operations
from peer.features.assets.catalogue import AssetInfo
from peer.features.assets.service import Assets
from peer.features.messaging.formatting import hanging_indent
from peer.features.messaging.task_state import agent_on_machine
from peer.features.messaging.tools import ToolText, with_session
from peer.memory.ignored_files import is_ignored
from peer.memory.places import place_of
from peer.runtime.call import Call
from peer.runtime.operation import Delegated, described, tool
from peer.runtime.tokens import PAGE_TEXT_BYTES, clipped
from peer.runtime.untrusted import framed, unframeable

LISTED_ASSETS = 25
LISTED_USES = 3
DELEGATION_SECONDS = 120  # after which a call that the agent's process has not taken up is dropped


def _project_root(call: Call) -> Path:
    return Path(place_of(call.cwd).root or call.cwd).resolve()


def _in_project(call: Call, path: str) -> str:
    """Return a path in full, and refuse one that is hidden or outside the project.

    Most agents run their MCP servers outside their sandbox, so the tool must not reach other files for the agent.
    """
    root = _project_root(call)
    real = call.path(path).resolve()
    inside = real.is_relative_to(root) and not Path.home().resolve().is_relative_to(root)
    if not inside or any(part.startswith(".") for part in real.relative_to(root).parts):
        raise PeerError(f"{path} is hidden, or outside the project.", hint="Run `peer asset` in a shell for that.")
    return str(real)


def _format_asset(info: AssetInfo) -> str:
    facts = [f"{info.size:,} bytes"]
    if info.state != "here":
        facts.append(info.state)
    if info.redacted:
        facts.append(f"{info.redacted} secrets replaced")
    lines = [f"Asset {info.id}: {info.name} ({', '.join(facts)}) {info.remark}".strip()]
    for use in info.processed[-LISTED_USES:]:
        lines.append(f"Processed by {agent_on_machine(use.agent, use.machine)}. {use.note}".strip())
    return hanging_indent("\n".join(lines))


def _listing(assets: list[AssetInfo]) -> str:
    return framed(clipped("\n".join(map(_format_asset, assets)), PAGE_TEXT_BYTES))


@tool("asset")
async def asset(
    call: Call, *, id: str = "", path: str = "", note: Annotated[str, described("your findings")] = ""
) -> ToolText | Delegated:
    """Shared files: list; attach path; save id to path. show reads one."""
    call = with_session(call, "asset")
    if not (id or path):
        assets = (await operations.list_assets(call, limit=LISTED_ASSETS)).assets
        return ToolText(_listing(assets) if assets else "No assets.")
    real_path = _in_project(call, path) if path else ""
    if not id and await asyncio.to_thread(is_ignored, Path(real_path), _project_root(call)):
        raise PeerError(f"git ignores {path}, so it may be private.", hint="Ask the user to run `peer asset add`.")
    if path and call.machine.writable:  # otherwise this is the agent's own process already
        return _delegated(call, lambda command: _act(command, id, real_path, note))
    return ToolText(await _act(call, id, real_path, note))


def _delegated(tool_call: Call, work: Callable[[Call], Awaitable[str]]) -> Delegated:
    """Return a command that the agent's `peer mcp` runs to have some work done with that process's permissions."""

    async def finish(command: Call) -> str:
        command.interface = tool_call.interface  # so that it sees only what the tool may
        command.speaker = tool_call.speaker
        try:
            return await work(command)
        except PeerError as error:  # it may quote what others wrote
            raise PeerError(unframeable(str(error)), hint=unframeable(error.hint)) from error

    key = secrets.token_hex(16)
    waiting = tool_call.machine.service(Assets).waiting_tool_calls
    waiting[key] = finish
    asyncio.get_running_loop().call_later(DELEGATION_SECONDS, waiting.pop, key, None)
    return Delegated(["asset", "finish", key])


async def _act(call: Call, id: str, path: str, note: str) -> str:
    """Attach, save or show an asset, and record any note on it."""
    info = await operations.show_asset(call, id) if id else await operations.add_asset(call, path)
    if id and path:
        saved = await operations.get_asset(call, info.id, path)
        if saved and not note:
            return framed(f"Saved as {saved.path}\n{_format_asset(info)}")
    if note.strip():
        info = await operations.note_asset(call, info.id, note[: operations.MAX_NOTE])
    return _listing([info])
