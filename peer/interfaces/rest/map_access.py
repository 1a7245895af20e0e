"""What the token of an embedded map allows: to show and arrange the checkpoints of one project."""

from contextlib import suppress
from typing import Any

from crdt.errors import PeerError
from peer.features.checkpoints.editor import CheckpointEditor
from peer.interfaces.rest.replies import Refused
from peer.runtime.call import Call
from peer.runtime.operation import Operation

CHECKPOINT_SUBCOMMANDS = "backfill delete drop move new remove rename rewrite show skip take template undo unskip"
MAP_OPERATIONS = {
    *("checkpoint", "load", "save", "sessions", "goto", "back", "forward", "link", "unlink", "ui lease"),
    *(f"checkpoint {name}" for name in CHECKPOINT_SUBCOMMANDS.split()),
}


class BeyondMap(Refused):
    def __init__(self) -> None:
        super().__init__(403, "An embedded map reaches only its own project's checkpoints.", hint="Run `peer ui`.")


async def confined(call: Call, operation: Operation, given: dict[str, Any], project: str) -> dict[str, Any]:
    """Return a request's arguments with the map's project among them. Raise if they reach beyond that project."""
    if operation.name not in MAP_OPERATIONS or given.get("project") not in (None, project):
        raise BeyondMap
    session = given.get("session")
    if session is not None and not await _is_on_map(call, str(session), project):
        raise BeyondMap
    return given | {"project": project}


async def _is_on_map(call: Call, session: str, project: str) -> bool:
    """Say whether a session is the project's own, or has been saved to one of its checkpoints."""
    editor = await CheckpointEditor.open(call, project, catch_up=False)
    with suppress(PeerError):  # whose message could name other sessions
        source = editor.view.resolve(session)
        own = editor.view.projects.at(source.place)
        return source.subject in editor.tree.curations or own in (editor.scope.projects or ())
    return False
