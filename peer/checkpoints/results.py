"""What the checkpoint operations return."""

from datetime import datetime

from msgspec import Struct

from index.reader import printed_id
from peer.checkpoints.board import folded
from peer.checkpoints.desk import Desk
from peer.checkpoints.packing import SavedSession, described_session, reached
from peer.recall.results import Origins
from peer.times import moment


class Listed(Struct):
    id: str
    name: str
    position: int
    parent: str | None
    stage: str  # takes share one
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
    checkpoints: list[Listed]
    notice: str


class Templates(Struct):
    templates: dict[str, list[str]]


class Match(SavedSession):
    snippet: str


class Matches(Struct):
    hits: list[Match]


class Exported(Struct):
    folder: str
    files: list[str]


def next_stage(desk: Desk) -> str | None:
    """Any take counts for its stage, and a sub-checkpoint does not."""
    begun = {folded(desk.board.stage_of(one)) for one in desk.board.roots}
    return next((stage for stage in desk.board.stages if folded(stage) not in begun), None)


def listing(desk: Desk, notice: str = "") -> Checkpoints:
    board, origins = desk.board, Origins(desk.index)
    loaded = set(reached(board, filter(None, [board.current])))
    checkpoints = [
        Listed(
            id=printed_id(one.subjects[0]),
            name=one.name,
            position=position,
            parent=one.parent.name if one.parent else None,
            stage=board.stage_of(one),
            links=sorted(other.name for other in one.links),
            created=moment(one.items[0].source.started),
            current=one is board.current,
            loaded=one in loaded,
            sessions=[described_session(origins, SavedSession, saved) for saved in one.saved],
        )
        for position, one in enumerate(board.all, 1)
    ]
    current, template = board.current.name if board.current else None, board.template.name if board.template else None
    return Checkpoints(current, template, board.stages, next_stage(desk), checkpoints, notice)
