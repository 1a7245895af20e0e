"""Erasing from every machine, and allowing again."""

from collections.abc import Collection
from contextlib import suppress
from typing import Annotated

from crdt.assets import ASSET
from crdt.body import pack
from crdt.clock import wall_ms
from crdt.entry import PERSONAL, Draft, Entry
from crdt.errors import BadArguments, Malformed, PeerError
from crdt.forgetting import attached, fresh_start, may_forget
from crdt.quarantine import BULK_SUBJECTS, count_without_attached
from crdt.secrets import FINGERPRINT, MAX_SECRET, Fingerprint, found_in
from crdt.sessions import CHUNK, session_subject
from index.core.ids import AROUND_ID, SHORTEST_ID, printed_id
from index.core.machines import Machines
from index.core.projects import Project
from index.core.scope import Scope
from index.core.sources import Source
from peer.capture.service import Capture
from peer.features.forgetting.remaining import Remaining
from peer.features.forgetting.results import Allowed, Erased, ErasedList, Forgotten
from peer.memory.erasure import targets
from peer.memory.erasure.projects import record_drafts
from peer.memory.erasure.secrets import fingerprints_of, named_by, scans, spellings
from peer.memory.erasure.service import Erasure
from peer.memory.integrity.verification import warn_of_damaged_logs
from peer.memory.placement.rules import RULES
from peer.memory.results import Origin, Origins
from peer.memory.unrestricted import UnrestrictedMemory
from peer.memory.view import View
from peer.runtime.call import Call
from peer.runtime.operation import Access, Group, Yes, described, operation
from peer.runtime.times import local_time, parse_time
from peer.sync.service import Network

NAMED_IN_QUESTION = 5
TITLE_IN_QUESTION = 40  # characters
UNMASKABLE = "An asset in which it cannot be masked, such as a PDF, loses its bytes."


@operation("forget", Group.PRIVACY, Access.ADMIN)
async def forget(
    call: Call,
    ids: Annotated[tuple[str, ...], described("sessions, notes, messages or assets")] = (),
    *,
    project: Annotated[str | None, described("all that is remembered of a project")] = None,
    before: Annotated[
        str | None, described("your sessions that ended before this time: 2027-01-31, or an age such as 90d")
    ] = None,
    secret: Annotated[bool, described("a text from standard input, wherever it occurs, now or later")] = False,
    dry_run: Annotated[bool, described("only show what would go")] = False,
    list_: Annotated[bool, described("show what has been forgotten")] = False,
    yes: Yes = False,
) -> Forgotten | ErasedList:
    """Erase a session, note, project or secret from every machine.

    With both --project and --before, only that project's old sessions go. Agents' own transcripts are not touched, but
    what they hold of it is not captured again.
    """
    if sum(map(bool, (ids, project or before, secret, list_))) != 1:
        raise BadArguments("Give ids, --project, --before, --secret or --list.", hint="See `peer forget --help`.")
    if list_:
        return _erased(call)
    warn_of_damaged_logs(call)
    if secret:
        return await _forget_secret(call, dry_run, yes)
    view = await UnrestrictedMemory(call).caught_up()
    projects = _projects_named(view, project) if project else None
    if before:
        chosen = targets.sessions_before(view, parse_time(before), projects)
        if not chosen:
            return Forgotten(dry_run, secret=False, forgotten=[], barred=[], holding=[])
        return await _forget_sources(call, view, chosen, (), dry_run, yes)
    if projects is None:
        return await _forget_sources(call, view, [view.resolve(id_) for id_ in ids], (), dry_run, yes)
    chosen = targets.of_projects(view, projects)
    if not chosen:
        raise PeerError(f"Nothing is remembered of {project}.", hint="`peer sessions` shows each session's project.")
    return await _forget_sources(call, view, chosen, projects, dry_run, yes)


def _projects_named(view: View, name: str) -> list[Project]:
    projects = view.projects_named(name)
    if len(projects) > 1:
        return [view.projects.named(name)]  # raises, unless one of them is plainly meant
    return projects


async def _forget_sources(
    call: Call, view: View, chosen: list[Source], whole_projects: Collection[Project], dry_run: bool, yes: bool
) -> Forgotten:
    memory = UnrestrictedMemory(call)
    log = memory.log
    chosen = targets.with_subagents(view, chosen)
    if any(source.subject == RULES for source in chosen):
        raise PeerError("That is the list of rules for spaces.", hint="Remove one with `peer space unassign`.")
    barred = {source.subject for source in chosen if not may_forget(log, source.subject)}
    # Of a session that a teammate holds too, one's own copy can still go.
    going = [source for source in chosen if source.subject not in barred or targets.has_written(log, source.subject)]
    if not going:
        raise PeerError("Only its author or an admin of its space can erase that.", hint="See `peer space`.")
    subjects = {source.subject for source in going}
    sharing = await memory.read(lambda view: targets.sharing_events(view, going))
    remaining = Remaining(call)
    result = Forgotten(
        dry_run,
        secret=False,
        forgotten=_described(view, going),
        barred=_described(view, [source for source in chosen if source.subject in barred]),
        holding=_described(view, targets.still_holding(view, going, sharing)),
        unreachable=remaining.unreachable(subjects),
        copies=await _resumed_copies(call, remaining, going),
        passed_on=remaining.has_other_spaces(),
        quarantined_elsewhere=len(going) > BULK_SUBJECTS and _has_other_machines(view),
        other_authors=_other_authors(view, going),
    )
    if dry_run:
        return result
    await call.confirm(_with_unreachable(f"Erase {_named(result.forgotten)} for good?", result), yes=yes)

    def plan() -> list[Draft]:
        record = record_drafts(view, log, whole_projects) if whole_projects else []
        return targets.forgetting_drafts(log, going, sharing) + record

    written = await log.append_planned(plan)
    await call.machine.service(Erasure).enforce(call.progress)
    result.untold = await call.machine.service(Network).tell(remaining.sendable(written))
    return result


def _other_authors(view: View, sources: list[Source]) -> list[str]:
    return sorted({view.machines.name(source.author) for source in sources if source.author not in view.machines.own})


def _has_other_machines(view: View) -> bool:
    return any(roster.members - {view.machines.me} for roster in view.machines.rosters.values())


async def _resumed_copies(call: Call, remaining: Remaining, sources: list[Source]) -> list[str]:
    sessions = {source.subject for source in sources if source.kind == CHUNK}
    if not sessions:
        return []
    with suppress(PeerError):  # broken settings stop capture, and must not stop forgetting
        await call.machine.service(Capture).catch_up(call.progress, call.environment)
    return remaining.resumed_copies(sessions)


def _described(view: View, sources: list[Source]) -> list[Origin]:
    origins = Origins(view)
    return [origins(Origin, source) for source in {source.subject: source for source in sources}.values()]


def _named(origins: list[Origin]) -> str:
    """Return the first few of these as a question names them, and a count of the rest."""
    names = []
    for origin in origins[:NAMED_IN_QUESTION]:
        title = f" ({origin.title[:TITLE_IN_QUESTION]})" if origin.title else ""
        names.append(f"{origin.kind} {origin.id}{title}")
    if unnamed := len(origins) - len(names):
        return f"{', '.join(names)} and {unnamed:,} more"
    return ", ".join(names)


def _with_unreachable(question: str, result: Forgotten) -> str:
    if names := sorted({*(holder.machine for holder in result.unreachable), *result.other_authors}):
        return f"{question} This reaches every machine but {', '.join(names)}."
    return f"{question} This reaches every machine."


async def _forget_secret(call: Call, dry_run: bool, yes: bool) -> Forgotten:
    memory = UnrestrictedMemory(call)
    log = memory.log
    given = await (call.ask("The secret: ", secret=True) if call.interactive else call.read_input(MAX_SECRET))
    secret = given.strip()
    view = await memory.caught_up()
    spared_name = named_by(view, secret, call.environment)
    fingerprints = fingerprints_of(secret, wall_ms(), spares_names=bool(spared_name))
    subjects: set[bytes] = set()
    async for scan in scans(call.machine, fingerprints, 0, call.progress):
        subjects |= scan.holding
    # A title may hold the secret, and this result may land in a transcript.
    sources = [
        source._replace(title="") for source in view.copies() if {source.subject, attached(source.subject)} & subjects
    ]
    barred = {source.subject for source in sources if not may_forget(log, source.subject)}
    remaining = Remaining(call)
    result = Forgotten(
        dry_run,
        secret=True,
        forgotten=[],
        barred=[],
        holding=[],
        unreachable=remaining.unreachable(subjects),
        copies=await _resumed_copies(call, remaining, sources),
        passed_on=remaining.has_other_spaces(),
        spared_name=spared_name,
        other_authors=_other_authors(view, [source for source in sources if source.subject not in barred]),
    )
    if not dry_run:
        places = len({source.subject for source in sources})
        question = _with_unreachable(f"Mask that text for good? It is in {places:,} places.", result)
        if any(source.kind == ASSET for source in sources):
            question += f" {UNMASKABLE}"
        await call.confirm(question, yes=yes)
        written = await _write_fingerprints(call, secret, fingerprints)
        await call.machine.service(Erasure).enforce(call.progress)
        scrubs = [entry for subject in subjects for entry in log.erasers.of(subject)]
        result.untold = await call.machine.service(Network).tell(remaining.sendable(scrubs + written))
        view = await memory.caught_up()
    result.forgotten = _described(view, [source for source in sources if source.subject not in barred])
    result.barred = _described(view, [source for source in sources if source.subject in barred])
    return result


async def _write_fingerprints(call: Call, secret: str, fingerprints: list[Fingerprint]) -> list[Entry]:
    """Store the fingerprints of the spellings that have none yet. Return those entries, or all if none is new."""
    log = UnrestrictedMemory(call).log
    drafts = []
    for spelling, fingerprint in zip(spellings(secret), fingerprints, strict=True):
        as_wide = [known for known in log.fingerprints if fingerprint.spares_names or not known.spares_names]
        if (0, len(spelling)) not in found_in(spelling, as_wide):
            drafts.append(Draft(FINGERPRINT, fingerprint.subject, pack(fingerprint), generation=0))
    return await log.append(drafts) or [entry for _, entry in log.store.records_of_kind(FINGERPRINT)]


def _erased(call: Call) -> ErasedList:
    replica = UnrestrictedMemory(call).replica
    store = replica.store
    remaining = Remaining(call)
    machines = Machines.of(replica)
    forgotten = targets.forgotten_subjects(replica)
    rows: list[tuple[Erased, list[Entry]]] = []
    for subject, (note, entries) in forgotten.items():
        by = machines.name(entries[0].header.author)
        unreachable = remaining.unreachable([subject])
        rows.append((Erased(printed_id(subject), note.what, local_time(note.time), by, [], unreachable), entries))
    secrets: dict[int, list[Entry]] = {}  # the spellings of one secret share a time
    for _, entry in store.records_of_kind(FINGERPRINT):
        with suppress(Malformed):
            if entry.header.space == PERSONAL:
                secrets.setdefault(entry.read(Fingerprint).time, []).append(entry)
    for time, entries in secrets.items():
        by = machines.name(entries[0].header.author)
        rows.append((Erased(printed_id(entries[0].hash), "secret", local_time(time), by, [], []), entries))
    rows.sort(key=lambda row: (row[0].time, row[1][0].header.clock), reverse=True)

    untold = call.machine.service(Network).not_told(remaining.sendable(entries) for _, entries in rows)
    for (erased, _), names in zip(rows, untold, strict=True):
        erased.untold = names
    ends = store.quarantine_ends()
    return ErasedList(
        forgotten=[erased for erased, _ in rows],
        quarantined=count_without_attached(store.quarantined_subjects()),
        until=local_time(ends) if ends else None,
        copies=remaining.resumed_copies(forgotten),
    )


@operation("unforget", Group.PRIVACY, Access.ADMIN)
async def unforget(
    call: Call, id: Annotated[str, described("an id from `peer forget --list`, or the agent's own session id")]
) -> Allowed:
    """Let a forgotten session be captured again, from a transcript that still exists."""
    log = UnrestrictedMemory(call).log
    name = id.strip(AROUND_ID)
    notes = {subject: note for subject, (note, _) in targets.forgotten_subjects(log).items()}
    matching = [subject for subject, note in notes.items() if subject == session_subject(note.agent, name)]
    if not matching and len(name) >= SHORTEST_ID:
        matching = [subject for subject in notes if subject.hex().startswith(name.lower())]
    hint = "See `peer forget --list`. A secret stays forgotten."
    if not matching:
        raise PeerError(f"{name} is not a forgotten session.", hint=hint)
    if len(matching) > 1:
        raise PeerError(f"{len(matching)} forgotten ids begin with {name}.", hint=hint)
    (subject,) = matching
    if notes[subject].what != CHUNK:
        raise PeerError(f"A forgotten {notes[subject].what} has no transcript to come back from.")
    await log.append_planned(lambda: fresh_start(log, subject) + fresh_start(log, attached(subject)))
    await call.machine.service(Capture).catch_up(call.progress, call.environment)
    view = await UnrestrictedMemory(call).caught_up()
    return Allowed(printed_id(subject), restored=bool(view.copies(Scope(subjects=[subject]))))
