"""Erasing from every machine, and allowing again."""

from contextlib import suppress
from datetime import datetime
from typing import Annotated

from msgspec import Struct

from crdt.assets import ASSET
from crdt.body import pack
from crdt.entry import Draft, Entry
from crdt.erasure import SCRUB, TOMBSTONE, Tombstone
from crdt.errors import BadArguments, Malformed, PeerError
from crdt.forgetting import ATTACHED, attached, fresh_start, may_forget
from crdt.log import wall_ms
from crdt.replica import Replica
from crdt.secrets import FINGERPRINT, FINGERPRINTS, MAX_SECRET, Fingerprint, found_in
from crdt.sessions import CHUNK, session_subject
from index.reader import AROUND_ID, SHORTEST_ID, Index, printed_id
from index.scope import Scope
from index.sources import Source
from peer.api.call import Call
from peer.api.operation import Access, Group, Yes, described, operation
from peer.capture.service import Capture
from peer.devices.names import names_of
from peer.forgetting.secrets import fingerprints_of, scans, spellings
from peer.forgetting.service import Forgetting
from peer.forgetting.targets import still_holding, tombstones_for, with_subagents
from peer.indexing.service import Indexing
from peer.net.service import Network
from peer.recall.results import Origin, Origins
from peer.recall.scopes import projects_named
from peer.spaces.rules import RULES
from peer.times import moment

NAMED_IN_QUESTION = 5
UNMASKABLE = "An asset in which it cannot be masked, such as a PDF, loses its bytes."


class Forgotten(Struct):
    dry_run: bool
    secret: bool  # the text was masked, and `forgotten` lists where it stood
    forgotten: list[Origin]
    barred: list[Origin]  # other people's, which only they or an admin can erase
    holding: list[Origin]  # forks, notes and messages that may repeat the content
    untold: list[str]  # the machines that will erase it when they next sync


class Erased(Struct):
    id: str
    kind: str
    time: datetime
    by: str
    untold: list[str]


class ErasedList(Struct):
    forgotten: list[Erased]
    quarantined: int  # sessions that another machine erased in bulk, and that can still be rescued
    until: datetime | None


class Allowed(Struct):
    id: str
    restored: bool  # a transcript on this machine still held it


@operation("forget", Group.PRIVACY, Access.ADMIN)
async def forget(
    call: Call,
    ids: Annotated[tuple[str, ...], described("sessions, notes, messages or assets")] = (),
    *,
    project: Annotated[str | None, described("all that is remembered of a project")] = None,
    secret: Annotated[bool, described("a text from standard input, wherever it stands now or later")] = False,
    dry_run: Annotated[bool, described("only show what would go")] = False,
    list_: Annotated[bool, described("show what has been forgotten")] = False,
    yes: Yes = False,
) -> Forgotten | ErasedList:
    """Erase a session, note, project or secret from every machine.

    Agents' own transcripts are not touched, but what they hold of it is not taken in again.
    """
    if sum(map(bool, (ids, project, secret, list_))) != 1:
        raise BadArguments("Give ids, --project, --secret or --list.", hint="See `peer forget --help`.")
    if list_:
        return _erased(call)
    if secret:
        return await _forget_secret(call, dry_run, yes)
    index, log = await call.machine.service(Indexing).caught_up(call.progress), call.machine.log
    chosen = with_subagents(index, _of_project(call, index, project) if project else map(index.resolve, ids))
    if any(source.subject == RULES for source in chosen):
        raise PeerError("That is the list of rules for spaces.", hint="Remove one with `peer space unassign`.")
    barred = {source.subject for source in chosen if not may_forget(log, source.subject)}
    # Of a session that a teammate holds too, one's own copy can still go.
    going = [one for one in chosen if one.subject not in barred or log.me in _authors(log, one.subject)]
    if not going:
        raise PeerError("Only its author or an admin of its space can erase that.", hint="See `peer space`.")
    result = Forgotten(
        dry_run,
        secret=False,
        forgotten=_described(index, going),
        barred=_described(index, [source for source in chosen if source.subject in barred]),
        holding=_described(index, still_holding(index, going)),
        untold=[],
    )
    if not dry_run:
        await call.confirm(f"Erase {_named(result.forgotten)} from every machine, for good?", yes=yes)
        written = await log.append_planned(lambda: tombstones_for(log, going))
        await call.machine.service(Forgetting).enforce(call.progress)
        result.untold = await call.machine.service(Network).tell(written)
    return result


def _authors(replica: Replica, subject: bytes) -> set[bytes]:
    return {entry.header.author for _, entry in replica.store.records_of(subject)}


def _of_project(call: Call, index: Index, name: str) -> list[Source]:
    projects = projects_named(call, index, name)
    if len(projects) > 1:
        projects = [index.projects.named(name)]
    if not (sources := index.sources(Scope(projects))):
        raise PeerError(f"Nothing is remembered of {name}.", hint="`peer sessions` shows each session's project.")
    return sources


def _described(index: Index, sources: list[Source]) -> list[Origin]:
    origins = Origins(index)
    return [origins(Origin, source) for source in {source.subject: source for source in sources}.values()]


def _named(origins: list[Origin]) -> str:
    names = [f"{one.kind} {one.id}" + f" ({one.title[:40]})" * bool(one.title) for one in origins[:NAMED_IN_QUESTION]]
    return ", ".join(names) + f" and {len(origins) - len(names):,} more" * (len(origins) > len(names))


async def _forget_secret(call: Call, dry_run: bool, yes: bool) -> Forgotten:
    machine, log = call.machine, call.machine.log
    given = await (call.ask("The secret: ", secret=True) if call.interactive else call.read_input(MAX_SECRET))
    fingerprints = fingerprints_of(text := given.strip(), wall_ms())
    index = await machine.service(Indexing).caught_up(call.progress)
    subjects = await _subjects_holding(call, fingerprints)
    sources = [one for one in index.sources() if {one.subject, attached(one.subject)} & subjects]
    barred = {one.subject for one in sources if not may_forget(log, one.subject)}
    untold: list[str] = []
    if not dry_run:
        question = f"Mask that text on every machine, for good? It stands in {len(sources):,} places."
        await call.confirm(question + f" {UNMASKABLE}" * any(one.kind == ASSET for one in sources), yes=yes)
        pairs = zip(spellings(text), fingerprints, strict=True)
        fresh = [one for form, one in pairs if (0, len(form)) not in found_in(form, log.fingerprints)]
        before = log.store.last_arrival()
        await log.append([Draft(FINGERPRINT, FINGERPRINTS, pack(one), generation=0) for one in fresh])
        await machine.service(Forgetting).enforce(call.progress)
        scrubs = [one for subject in subjects for one in log.erasers.of(subject)]
        written = [entry for arrival, entry in log.store.records_of(FINGERPRINTS) if arrival > before or not fresh]
        untold = await machine.service(Network).tell(scrubs + written)
        index = await machine.service(Indexing).caught_up()
    # A title may hold the secret, and this result may land in a transcript.
    sources = [source._replace(title="") for source in sources]
    masked = _described(index, [source for source in sources if source.subject not in barred])
    return Forgotten(dry_run, True, masked, _described(index, [s for s in sources if s.subject in barred]), [], untold)


async def _subjects_holding(call: Call, fingerprints: list[Fingerprint]) -> set[bytes]:
    found: set[bytes] = set()
    async for scan in scans(call.machine, fingerprints, 0, call.progress):
        found |= scan.holding
    return found


def _standing(replica: Replica) -> dict[bytes, tuple[Tombstone, list[Entry]]]:
    """Return what is forgotten now, by subject."""
    found: dict[bytes, tuple[Tombstone, list[Entry]]] = {}
    for _, entry in replica.store.records_of_kind(TOMBSTONE):
        with suppress(Malformed):
            note, subject = entry.read(Tombstone), entry.header.subject
            if note.what not in (ATTACHED, SCRUB) and replica.generation(subject) is None:
                found.setdefault(subject, (note, []))[1].append(entry)
    return found


def _erased(call: Call) -> ErasedList:
    replica, store = call.machine.replica, call.machine.store
    names = names_of(replica)
    rows = [
        (printed_id(subject), note.what, note.time, entries) for subject, (note, entries) in _standing(replica).items()
    ]
    secrets: dict[int, list[Entry]] = {}  # the spellings of one secret share a time
    for _, entry in store.records_of(FINGERPRINTS):
        with suppress(Malformed):
            secrets.setdefault(entry.read(Fingerprint).time, []).append(entry)
    rows += [(printed_id(entries[0].hash), "secret", time, entries) for time, entries in secrets.items()]
    rows.sort(key=lambda row: -row[2])
    untold = call.machine.service(Network).not_told(entries for *_, entries in rows)
    erased = [
        Erased(id_, kind, moment(time), names[entries[0].header.author], lacking)
        for (id_, kind, time, entries), lacking in zip(rows, untold, strict=True)
    ]
    ends = store.quarantine_ends()
    return ErasedList(erased, len(store.quarantined_subjects()), moment(ends) if ends else None)


@operation("unforget", Group.PRIVACY, Access.ADMIN)
async def unforget(
    call: Call, id: Annotated[str, described("an id from `peer forget --list`, or the agent's own session id")]
) -> Allowed:
    """Let a forgotten session be taken in again, from a transcript that still exists."""

    log, name = call.machine.log, id.strip(AROUND_ID)
    standing = _standing(log)
    found = [subject for subject, (note, _) in standing.items() if subject == session_subject(note.agent, name)]
    found = found or [one for one in standing if len(name) >= SHORTEST_ID and one.hex().startswith(name.lower())]
    if len(found) != 1:
        cause = f"{len(found)} forgotten ids begin with {name}." if found else f"{name} is not a forgotten session."
        raise PeerError(cause, hint="See `peer forget --list`. A secret stays forgotten.")
    (subject,) = found
    if (kind := standing[subject][0].what) != CHUNK:
        raise PeerError(f"A forgotten {kind} has no transcript to come back from.")
    await log.append_planned(lambda: fresh_start(log, subject) + fresh_start(log, attached(subject)))
    await call.machine.service(Capture).catch_up(call.progress, call.environment)
    index = await call.machine.service(Indexing).caught_up(call.progress)
    return Allowed(printed_id(subject), restored=bool(index.sources(Scope(subjects=[subject]))))
