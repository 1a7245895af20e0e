"""The memory that every session is offered: decisions, recent work, what bears on a prompt, and lessons about tools."""

from collections.abc import Callable
from dataclasses import replace
from enum import IntEnum
from functools import partial
from itertools import islice
from pathlib import Path

from crdt.items import NOTE
from crdt.log import wall_ms
from crdt.sessions import CHUNK
from index.answers import advice, shell
from index.answers.advice import Advice
from index.answers.changes import mark_changed
from index.answers.digest import digest_of
from index.answers.errors import has_verdict
from index.answers.records import Records, thread_of
from index.projections.verdicts import ACCEPTED, curated, rulings
from index.reader import Index, StoredItem
from index.scope import Scope
from index.search.pertinence import pertinent
from index.search.request import Request
from index.signals.verdicts import mark
from index.sources import SUBAGENT, Source
from index.wording import listing, shortened
from peer.capture.service import Capture
from peer.hooks.contributors import HookCall, Piece, Priority, contributor, key_of
from peer.hooks.moment import SEARCHED_PROMPT, When
from peer.hooks.service import Hooks

NOTES, NOTE_WIDTH = 5, 220
RECENT_SESSIONS = 3
HITS, HIT_WIDTH = 3, 480
EDITED_FILES = 3
MAX_SCRIPT, MAX_OUTPUT = 20_000, 32_000


@contributor(When.START, When.AFTER_COMPACTION)
async def decisions(call: HookCall) -> list[Piece]:
    notes = await call.read(lambda index, scope: index.items(NOTE, scope))
    standing = [(rank, note) for note in notes if (rank := _standing(note))]
    standing.sort(key=lambda ranked: (ranked[0], ranked[1].source.ended), reverse=True)
    return [
        Piece(
            # A note that was cut here can still come whole when a prompt asks for it.
            key=key_of(note.source) + " cut" * (len(note.text) > NOTE_WIDTH),
            text=shortened(note.text, NOTE_WIDTH),
            reason=f"one of the project's latest {rank.name.lower()}s",
            priority=Priority.DECISION,
            label=rank.name.capitalize(),
            source=note.source,
        )
        for rank, note in standing[:NOTES]
    ]


class Standing(IntEnum):
    NOTE = 1
    DECISION = 2


def _standing(note: StoredItem) -> Standing | None:
    verdict, deleted = (found := curated(note.fields)).verdict, found.deleted
    if deleted or (verdict and verdict.state != ACCEPTED):
        return None
    return Standing.DECISION if verdict or note.fields.get("type") in ("decision", "policy") else Standing.NOTE


def _marks(index: Index, scope: Scope, source: Source) -> list[str]:
    """Whether the session was since accepted, rejected or superseded."""
    return [mark(ruling.verdict) for ruling in rulings(index, [source.subject], scope.visibility).values()]


@contributor(When.START)
async def recent_work(call: HookCall) -> list[Piece]:
    return await call.read(_recent_work)


def _recent_work(index: Index, scope: Scope) -> list[Piece]:
    latest: dict[object, Source] = {}
    for source in index.sources(replace(scope, kinds=[CHUNK])):
        if source.relation != SUBAGENT and source.said:
            latest.setdefault(thread_of(source), source)
    records = Records(index, scope)
    digests = (digest_of(records, source) for source in islice(latest.values(), 2 * RECENT_SESSIONS))
    pieces: list[Piece] = []
    for digest in islice((one for one in digests if one.task and (one.conclusion or one.files)), RECENT_SESSIONS):
        lines = [shortened(digest.task, 110), shortened(digest.conclusion, 170)]
        lines += [f"Edited: {shortened(listing(digest.files, 3), 110)}"] * bool(digest.files)
        lines += [shortened(item, 120) for item in digest.open[: 0 if pieces else 1]]
        pieces.append(
            Piece(
                key=f"recent {key_of(digest.source)}",
                text="\n".join(filter(None, lines)),
                reason="one of the project's latest sessions",
                priority=Priority.BACKGROUND,
                label=", ".join(["Recent work", *_marks(index, scope, digest.source)]),
                source=digest.source,
            )
        )
    return pieces


@contributor(When.PROMPT)
async def relevant(call: HookCall) -> list[Piece]:
    if not (prompt := call.moment.typed[:SEARCHED_PROMPT]):
        return []

    def find(index: Index, scope: Scope) -> list[Piece]:
        scope = replace(scope, kinds=[CHUNK, "note"])
        hits = pertinent(index, Request(prompt, wall_ms(), scope, limit=HITS, rerank=False))
        mark_changed(index, scope.visibility, hits)
        return [
            Piece(
                key=key_of(hit.source),
                text=shortened(hit.snippet, HIT_WIDTH),
                reason=f"it bears on the prompt (score {hit.score:.2f})",
                priority=Priority.ANSWER if hit.source.kind == CHUNK else Priority.DECISION,
                label=", ".join([f"Earlier {hit.matched or hit.source.kind}", *hit.marks]),
                source=hit.source,
            )
            for hit in hits
        ]

    return await call.read(find)


async def _advised(call: HookCall, reason: str, find: Callable[[Index, Scope], Advice | None]) -> list[Piece]:
    def marked(index: Index, scope: Scope) -> list[Piece]:
        if not (found := find(index, scope)):
            return []
        label = ", ".join(_marks(index, scope, found.source))
        return [Piece(key=found.key, text=found.text, reason=reason, label=label, source=found.source)]

    return await call.read(marked)


@contributor(When.BEFORE_EDIT)
async def earlier_decision(call: HookCall) -> list[Piece]:
    root, pieces = call.place.root, []
    for path in map(Path, call.moment.tool.edits[:EDITED_FILES] if call.moment.tool else ()):
        find = partial(advice.before_edit, path=str(path.relative_to(root) if path.is_relative_to(root) else path))
        pieces += await _advised(call, "a reason was given when this file was last changed", find)
    return pieces


@contributor(When.BEFORE_COMMAND)
async def working_invocation(call: HookCall) -> list[Piece]:
    script = call.moment.tool.command[:MAX_SCRIPT] if call.moment.tool else ""
    find = partial(advice.before_command, script=script, search_path=call.environment.get("PATH"))
    return await _advised(call, "this command failed before", find)


@contributor(When.FAILURE, When.AFTER_TOOL)
async def earlier_fix(call: HookCall) -> list[Piece]:
    """Codex gives no exit status, and a pipe hides one, so an output that plainly reports a failure counts too."""
    if not (tool := call.moment.tool) or not tool.command:
        return []
    whole = len(tool.output) <= 2 * MAX_OUTPUT
    output = tool.output if whole else f"{tool.output[:MAX_OUTPUT]}\n{tool.output[-MAX_OUTPUT:]}"
    if call.moment.when is When.AFTER_TOOL and not (has_verdict(output) and shell.parse(tool.command).invocations):
        return []
    return await _advised(call, "the same error was cleared before", partial(advice.after_failure, output=output))


@contributor(When.PROMPT)
async def pasted_error(call: HookCall) -> list[Piece]:
    if not has_verdict(prompt := call.moment.typed[:MAX_OUTPUT]):
        return []
    find = partial(advice.after_failure, output=prompt)
    return await _advised(call, "the error in the prompt was cleared before", find)


@contributor(When.BEFORE_COMPACTION)
async def note_commit(call: HookCall) -> None:
    call.machine.service(Hooks).note_commit(call)


@contributor(When.BEFORE_COMPACTION, When.END)
async def capture_now(call: HookCall) -> None:
    """Capture follows the transcript anyway. This only spares the wait where a folder cannot be watched."""
    if call.moment.transcript:
        await call.machine.service(Capture).read_now(call.moment.transcript)


@contributor(When.AFTER_COMPACTION)
async def work_in_hand(call: HookCall) -> list[Piece]:
    agent, session = call.speaker.agent, call.speaker.session
    if not (found := await call.read(lambda index, scope: advice.before_compaction(index, scope, agent, session))):
        return []
    before, now, moved = call.machine.service(Hooks).commit_before_compaction(call), call.place.commit, ""
    if before and now:
        moved = f"has moved from {before[:10]} to" if before != now else "is still at"
        moved = f"The repository {moved} commit {now[:10]}."
    text = f"{moved}\n{found.text}".strip()
    label, reason = "This session before compaction", "the context was compacted"
    return [Piece(key="compaction", text=text, reason=reason, priority=Priority.DECISION + 10, label=label)]
