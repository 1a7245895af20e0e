"""What a session is told when it starts: where its branch stands, the commands that pass, and standing decisions."""

from collections.abc import Iterator
from dataclasses import replace
from enum import IntEnum
from itertools import islice

from crdt.clock import DAY_MS, wall_ms
from crdt.items import NOTE
from crdt.sessions import CHUNK
from index.answers.checks import passing_checks
from index.answers.decisions import latest_decisions
from index.answers.records import Records, main_session_of
from index.answers.summary import ASKED, LEFT, TO_DO, UNDER_WAY, SessionSummary, summary_of
from index.core.formatting import listing, shortened
from index.core.scope import Scope
from index.core.sources import SUBAGENT, Source, believed_time
from index.projections.verdicts import ACCEPTED, curated
from peer.agents.kit.hook_event import When
from peer.features.injection.named_files import named_files_exist
from peer.memory.contributors import HookCall, Piece, Priority, contributor, key_of, verdict_marks
from peer.memory.loaded_instructions import loaded_instructions
from peer.memory.places import is_on_default_branch
from peer.memory.view import StoredItem, View

MAX_NOTES = 5
NOTES_CHECKED = 15
NOTE_WIDTH = 220
MAX_DECISIONS = 2
DECISION_SESSIONS = 10
BRANCH_SESSIONS = 3
MAX_OPEN = 2
MAX_CHECKS = 4
CHECK_SESSIONS = 20
LATELY_MS = 30 * DAY_MS


class NoteRank(IntEnum):
    NOTE = 1
    DECISION = 2


def _rank_of(note: StoredItem) -> NoteRank | None:
    """Return how much a note matters at a session's start, or None if it no longer holds."""
    fields = curated(note.fields)
    if fields.deleted or (fields.verdict and fields.verdict.state != ACCEPTED):
        return None
    if fields.verdict or note.fields.get("type") in ("decision", "policy"):
        return NoteRank.DECISION
    return NoteRank.NOTE


@contributor(When.START, When.AFTER_COMPACTION)
async def latest_notes(call: HookCall) -> list[Piece]:
    """Offer the project's latest decisions and then its other notes, but none whose files are all gone."""

    def read(view: View, scope: Scope) -> list[Piece]:
        records = Records(view, scope)
        ranked = [(rank, note) for note in view.items(NOTE, scope) if (rank := _rank_of(note))]
        ranked.sort(key=lambda pair: (pair[0], believed_time(pair[1].source.ended)), reverse=True)
        standing = (
            _note_piece(note, rank)
            for rank, note in ranked[:NOTES_CHECKED]
            if named_files_exist(records, call.place.root, note.text) is not False
        )
        return list(islice(standing, MAX_NOTES))

    return await call.read(read)


def _note_piece(note: StoredItem, rank: NoteRank) -> Piece:
    key = key_of(note.source)
    if len(note.text) > NOTE_WIDTH:
        key += " cut"  # so that it can still come whole when a prompt asks for it
    return Piece(
        key=key,
        text=shortened(note.text, NOTE_WIDTH),
        reason=f"one of the project's latest {rank.name.lower()}s",
        priority=Priority.DECISION,
        label=rank.name.capitalize(),
        source=note.source,
    )


@contributor(When.START)
async def stated_decisions(call: HookCall) -> list[Piece]:
    """Offer what the latest sessions clearly decided about files that still exist."""

    def read(view: View, scope: Scope) -> list[Piece]:
        records = Records(view, scope)
        pieces = (
            Piece(
                key=f"decision {decision.text}",
                text=decision.text,
                reason="a session decided this about a file that still exists",
                priority=Priority.BACKGROUND,
                label="Decision",
                source=decision.source,
            )
            for decision in latest_decisions(records, records.latest_sessions(DECISION_SESSIONS))
            if named_files_exist(records, call.place.root, decision.text)
        )
        return list(islice(pieces, MAX_DECISIONS))

    return await call.read(read)


@contributor(When.START)
async def commands_that_pass(call: HookCall) -> list[Piece]:
    """Offer the commands that build, test and lint the project, unless the agent's instructions give them."""

    def read(view: View, scope: Scope) -> list[Piece]:
        records = Records(view, replace(scope, since=wall_ms() - LATELY_MS))
        if not (checks := passing_checks(records, records.latest_sessions(CHECK_SESSIONS))):
            return []
        loaded = loaded_instructions(call)
        news = [check for check in checks if not loaded.name(check.command.rpartition(" && ")[2])][:MAX_CHECKS]
        piece = Piece(
            key="passing commands",
            text=", ".join(f"`{check.command}` (in {check.sessions} sessions)" for check in news),
            reason="these commands passed lately and repeatedly",
            priority=Priority.BACKGROUND + 5,
            label="Commands that passed here lately",
        )
        return [piece] if news else []

    return await call.read(read)


@contributor(When.START)
async def branch_state(call: HookCall) -> list[Piece]:
    """Offer the latest sessions on this branch, or where there is no branch of its own, at most the last one."""

    def read(view: View, scope: Scope) -> list[Piece]:
        if call.place.branch and not is_on_default_branch(call.place):
            summaries = _latest_work(view, scope, {call.place.branch}, BRANCH_SESSIONS)
            label, reason = "Recent work on this branch", "one of this branch's latest sessions"
        else:
            branches = {call.place.branch, ""}  # some agents record none
            summaries = _latest_work(view, replace(scope, since=wall_ms() - DAY_MS), branches, 1)
            if call.place.branch:
                summaries = [summary for summary in summaries if _may_be_taken_up(call, view, summary)]
            label, reason = "Recent work", "the last day's latest session here"
        return [
            Piece(
                key=f"recent {key_of(summary.source)}",
                text="\n".join(_outline(summary, is_latest=position == 0)),
                reason=reason,
                priority=Priority.BACKGROUND + (10 if position == 0 else -position),
                label=", ".join([label, *verdict_marks(view, summary.source)]),
                source=summary.source,
            )
            for position, summary in enumerate(summaries)
        ]

    return await call.read(read)


def _may_be_taken_up(call: HookCall, view: View, summary: SessionSummary) -> bool:
    """Say whether a session named work that is left to do, or ran in another agent or machine.

    Otherwise, the next session on a default branch is seldom about the same thing.
    """
    source, machines = summary.source, view.machines
    is_here = machines.first_key(source.author) == machines.first_key(machines.me)
    has_work_left = any(item.startswith((TO_DO, LEFT)) for item in summary.open)
    return has_work_left or source.agent != call.speaker.agent or not is_here


def _left_open(summary: SessionSummary) -> list[str]:
    """Return the open items that name some work. A closing question is mostly "Shall I commit?"."""
    return [item for item in summary.open if item != UNDER_WAY and not item.startswith(ASKED)]


def _latest_work(view: View, scope: Scope, branches: set[str], limit: int) -> list[SessionSummary]:
    """Summarise the latest sessions that ended on some branches and came to something."""
    latest: dict[object, Source] = {}
    for source in view.sources(replace(scope, kinds=[CHUNK])):
        if source.branch in branches and source.relation != SUBAGENT and source.said:
            latest.setdefault(main_session_of(source), source)
    records = Records(view, scope)
    summaries = (summary_of(records, source) for source in islice(latest.values(), limit + 3))
    return list(
        islice((summary for summary in summaries if summary.task and (summary.conclusion or summary.files)), limit)
    )


def _outline(summary: SessionSummary, *, is_latest: bool) -> Iterator[str]:
    """Yield a session's lines. What an earlier one left open may have been done since."""
    yield f"Task: {shortened(summary.task, 160)}"
    if summary.concluded not in ("", summary.task):
        yield f"Later: {shortened(summary.concluded, 120)}"
    if summary.conclusion:
        yield f"Outcome: {summary.conclusion}"
    if files := [path for path in summary.files if not path.startswith("/")]:
        yield f"Edited: {listing(files, 3 if is_latest else 2)}"
    if is_latest:
        yield from _left_open(summary)[:MAX_OPEN]
