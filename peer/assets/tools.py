from pathlib import Path
from typing import Annotated

from crdt.errors import PeerError
from peer.api.call import Call
from peer.api.operation import described, tool
from peer.api.pages import ROOM, clipped
from peer.api.untrusted import framed, unframeable
from peer.assets import operations
from peer.assets.attaching import file_name
from peer.assets.catalogue import AssetInfo
from peer.capture.places import place_of
from peer.line.tools import Told, identified

LISTED = 25


def _in_project(call: Call, path: str) -> str:
    """The peer runs outside the agent's sandbox, so it reaches only the project's visible files on its behalf."""
    root, real = Path(place_of(call.cwd).root or call.cwd).resolve(), call.path(path).resolve()
    inside = real.is_relative_to(root) and not Path.home().resolve().is_relative_to(root)
    if not inside or any(part.startswith(".") for part in real.relative_to(root).parts):
        raise PeerError(f"{path} is hidden, or outside the project.", hint="Run `peer asset` in a shell for that.")
    return str(real)


def _told(info: AssetInfo) -> str:
    facts = [
        f"{info.size:,} bytes",
        info.state != "here" and info.state,
        info.redacted and f"{info.redacted} secrets replaced",
    ]
    lines = [f"Asset {info.id}: {info.name} ({', '.join(str(one) for one in facts if one)}) {info.remark}".strip()]
    lines += [
        f"Processed by {one.agent or 'someone'} on {one.machine}. {one.note}".strip() for one in info.processed[-3:]
    ]
    return unframeable("\n".join(lines)).replace("\n", "\n  ")


@tool("asset")
async def asset(
    call: Call, *, id: str = "", path: str = "", note: Annotated[str, described("your findings")] = ""
) -> Told:
    """Shared files: list; attach path; save id to path. show reads one."""
    call = identified(call, "asset")
    if id and path:
        stored = await operations.show_asset(call, id)
        into = Path(_in_project(call, path))
        whole = _in_project(call, str(into / file_name(stored.name) if into.is_dir() else into))
        saved = await operations.get_asset(call, stored.id, whole)
        if saved and not note:
            return Told(framed(f"Saved as {saved.path}\n{_told(stored)}"))
    if id or path:
        one = await (operations.show_asset(call, id) if id else operations.add_asset(call, _in_project(call, path)))
        found = [await operations.note_asset(call, one.id, note[:2000]) if note.strip() else one]
    elif not (found := (await operations.list_assets(call, limit=LISTED)).assets):
        return Told("No assets.")
    return Told(framed(clipped("\n".join(map(_told, found)), ROOM)))
