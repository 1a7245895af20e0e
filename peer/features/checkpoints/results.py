"""What the checkpoint operations return."""

from datetime import datetime

from msgspec import Struct

from index.core.ids import printed_id
from peer.features.checkpoints.editor import CheckpointEditor
from peer.features.checkpoints.packing import SavedSession, described_session, loaded_with
from peer.memory.results import Origins
from peer.runtime.times import local_time


class ListedCheckpoint(Struct):
    id: str
    name: str
    position: int
    parent: str | None
    stage: str  # the same for every take of a stage
    links: list[str]
    created: datetime
    current: bool
    loaded: bool  # by the next `peer load`
    sessions: list[SavedSession]


class Checkpoints(Struct):
    current: str | None
    template: str | None
    stages: list[str]
    next_stage: str | None
    checkpoints: list[ListedCheckpoint]
    notice: str


class Notice(Struct):
    notice: str


class Templates(Struct):
    templates: dict[str, list[str]]


class CheckpointHit(SavedSession):
    snippet: str


class CheckpointHits(Struct):
    hits: list[CheckpointHit]


class ExportedCheckpoints(Struct):
    folder: str
    files: list[str]


def listing(editor: CheckpointEditor, notice: str = "") -> Checkpoints:
    """Return all of a project's checkpoints. `notice` says what has just been done."""
    tree = editor.tree
    origins = Origins(editor.view)
    loaded = set(loaded_with(tree, [tree.current] if tree.current else []))
    checkpoints = [
        ListedCheckpoint(
            id=printed_id(checkpoint.subjects[0]),
            name=checkpoint.name,
            position=position,
            parent=checkpoint.parent.name if checkpoint.parent else None,
            stage=tree.stage_of(checkpoint),
            links=sorted(other.name for other in checkpoint.links),
            created=local_time(checkpoint.created),
            current=checkpoint is tree.current,
            loaded=checkpoint in loaded,
            sessions=[described_session(origins, SavedSession, saved) for saved in checkpoint.saved],
        )
        for position, checkpoint in enumerate(tree.all, 1)
    ]
    return Checkpoints(
        current=tree.current.name if tree.current else None,
        template=tree.template.name if tree.template else None,
        stages=tree.stages,
        next_stage=tree.next_stage,
        checkpoints=checkpoints,
        notice=notice,
    )
