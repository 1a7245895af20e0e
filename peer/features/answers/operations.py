"""Answers about the work itself, from every machine's history."""

import os
from collections.abc import Callable
from datetime import datetime
from itertools import chain, islice
from typing import Annotated, TypeVar

from msgspec import structs

from crdt.clock import wall_ms
from crdt.errors import BadArguments, PeerError
from crdt.sessions import CHUNK
from index.answers import files, fixes, invocations, recurring, summary
from index.answers.insights import insights as insights_of
from index.answers.records import Records
from index.core.ids import event_name
from index.core.scope import EVERYTHING, Scope
from index.extract.names import Kind
from peer.features.answers import summaries
from peer.features.answers.builder import ResultBuilder
from peer.features.answers.results import (
    Answer,
    Blame,
    Files,
    Fix,
    Fixes,
    Frictions,
    How,
    Insights,
    Markdown,
    Restored,
    Spans,
    Today,
    Work,
)
from peer.features.answers.scopes import EVERY_PROJECT, Where, file_named, records_of
from peer.features.messaging import inbox
from peer.features.messaging.current_project import project_of
from peer.features.messaging.feed import FeedFilter
from peer.memory.redaction.cleaner import Cleaner
from peer.memory.results import Origin
from peer.memory.view import MachineName, Memory, Since, View
from peer.runtime.call import Call
from peer.runtime.caller_files import as_caller, kind_of, writing
from peer.runtime.operation import Access, Group, Limit, Project, Query, described, operation
from peer.sync.service import Network

FilePath = Annotated[str, described("a file, or the end of its path", max_length=4096)]
TODAY_SESSIONS = 6
TODAY_MESSAGES = 3
RECENT = "30d"  # in which `today` looks first for what keeps coming back
T = TypeVar("T")


def _required(text: str, example: str) -> str:
    if not text.strip():
        raise BadArguments("There is nothing to look for.", hint=f"Give some words, as in `peer {example}`.")
    return text.strip()


async def _answer(call: Call, work: Callable[[View, ResultBuilder], T]) -> T:
    """Run an answer on the caller's view, and add how many sessions the trust policy withheld from it."""

    def run(view: View) -> T:
        result = work(view, ResultBuilder(Records(view, EVERYTHING)))
        if isinstance(result, Answer):
            result.withheld = view.withheld(Scope(kinds=[CHUNK]), subagents=False)
        return result

    return await Memory(call).read(run)


@operation("ctx", Group.ANSWERS, Access.READ, for_agents=True, reports_folder=True)
async def ctx(
    call: Call, topic: Query = "", *, project: Where = None, since: Since = None, limit: Limit = 3
) -> Markdown:
    """Print a Markdown summary of this project, a topic or a session."""

    def run(view: View, build: ResultBuilder) -> Markdown:
        records = records_of(call, view, project, since=since)
        if not topic.strip():
            return summaries.of_project(records, build, limit)
        if source := summaries.session_named(records, topic.strip()):
            return summaries.of_session(records.within(projects=None), build, source)
        return summaries.of_topic(records, build, topic, wall_ms(), limit)

    return await _answer(call, run)


@operation("blame", Group.ANSWERS, Access.READ, for_agents=True, reports_folder=True)
async def blame(call: Call, path: FilePath, *, project: Where = None, limit: Limit = 5) -> Blame:
    """Show which sessions changed or discussed a file, and why."""

    def run(view: View, build: ResultBuilder) -> Blame:
        records, wanted = file_named(call, view, _required(path, "blame src/app.py"), project)
        sessions, total = files.sessions_of_file(records, wanted, limit)
        return Blame(wanted.path, total, list(map(build.blamed, sessions)))

    return await _answer(call, run)


@operation("files", Group.ANSWERS, Access.READ, for_agents=True, reports_folder=True)
async def files_about(
    call: Call, topic: Query, *, project: Where = None, since: Since = None, limit: Limit = 10
) -> Files:
    """List the files that the work on a topic touched."""

    def run(view: View, build: ResultBuilder) -> Files:
        touched = files.files_about(records_of(call, view, project, since=since), topic, wall_ms())
        return Files(topic, len(touched), list(map(build.file, touched[:limit])))

    _required(topic, "files login")
    return await _answer(call, run)


@operation("how", Group.ANSWERS, Access.READ, for_agents=True, reports_folder=True)
async def how(
    call: Call,
    what: Query,
    *,
    project: Where = None,
    machine: MachineName = None,
    since: Since = None,
    limit: Limit = 5,
) -> How:
    """Show the commands that worked for a task, and on which machine."""

    def run(view: View, build: ResultBuilder) -> How:
        records = records_of(call, view, project, machine, since)
        recipes, matched = invocations.recipes_for(records, what, limit)
        if not recipes and not project and records.scope.projects:
            recipes, matched = invocations.recipes_for(records.within(projects=None), what, limit)
        return How(what, matched, list(map(build.command, recipes)))

    _required(what, "how test")
    return await _answer(call, run)


@operation("fix", Group.ANSWERS, Access.READ, for_agents=True, reports_folder=True)
async def fix(
    call: Call, error: Query, *, project: Project = None, machine: MachineName = None, limit: Limit = 3
) -> Fixes:
    """Show what fixed an error before.

    Give the error's line, a part of it, or the whole output. All projects are searched.
    """

    def run(view: View, build: ResultBuilder) -> Fixes:
        records = records_of(call, view, project or EVERY_PROJECT, machine)
        met, names, exact = fixes.occurrences(records, error)
        failures = fixes.failures_of(records, met, max(fixes.MAX_TRIED, 2 * limit))
        searched = [] if met else list(fixes.searched_failures(records, error))
        best = [build.fix(Fix, failure) for failure in fixes.best_failures(searched or failures, limit)]
        return Fixes(error, exact, records.sessions_with(names) or len(searched), best)

    error = _required(await call.read_input() if error == "-" else error, "fix connection refused")
    return await _answer(call, run)


@operation("friction", Group.ANSWERS, Access.READ, for_agents=True, reports_folder=True)
async def friction(
    call: Call, *, project: Where = None, machine: MachineName = None, since: Since = None, limit: Limit = 8
) -> Frictions:
    """List the errors that occurred in three or more sessions."""

    def run(view: View, build: ResultBuilder) -> Frictions:
        errors = recurring.errors(records_of(call, view, project, machine, since), limit)
        return Frictions(list(map(build.friction, errors)))

    return await _answer(call, run)


@operation("insights", Group.ANSWERS, Access.READ, for_agents=True, reports_folder=True)
async def insights(
    call: Call, error: Query = "", *, project: Where = None, since: Since = None, limit: Limit = 6
) -> Insights:
    """List what worked and what failed lately, or for the errors that match some words."""

    def run(view: View, build: ResultBuilder) -> Insights:
        records = records_of(call, view, project, since=since)
        errors = fixes.occurrences(records, error).records if error.strip() else records.latest(Kind.ERROR, 50 * limit)
        return Insights(list(map(build.insight, insights_of(records, errors, limit))))

    return await _answer(call, run)


@operation("wip", Group.ANSWERS, Access.READ, for_agents=True, reports_folder=True)
async def wip(
    call: Call, *, project: Where = None, machine: MachineName = None, since: Since = None, limit: Limit = 4
) -> Work:
    """Show what the latest sessions were doing, and what they left open."""

    def run(view: View, build: ResultBuilder) -> Work:
        records = records_of(call, view, project, machine, since).within(without_session=call.speaker.session or None)
        latest = records.latest_sessions(limit)
        return Work([build.session_summary(summary.summary_of(records, source)) for source in latest])

    return await _answer(call, run)


async def _write_new(call: Call, to: str, original: str, text: str) -> str:
    """Write text to a file that does not exist yet, and return its path."""
    target = call.output_path(to)
    if os.path.realpath(target) == os.path.realpath(call.path(original)):
        raise PeerError(f"{to} is the original, which is never written to.", hint="Give --to another name.")
    if await as_caller(call.file(), kind_of, str(call.path(to))) != "nothing":
        raise PeerError(f"{to} exists, and nothing is overwritten.", hint="Give --to a new name.")
    async with writing(call.file(), target, replace=False, private=False) as write:
        await write(text.encode())
    return str(target)


@operation("restore", Group.ANSWERS, Access.READ, for_agents=True, reports_folder=True)
async def restore(
    call: Call,
    path: FilePath,
    span: Annotated[str | None, described("one of the spans that are listed without it")] = None,
    *,
    to: Annotated[str | None, described("write the span to this new file; by default the latest span")] = None,
    project: Where = None,
    limit: Limit = 10,
) -> Spans | Restored:
    """Bring back text that an agent replaced. The original file is never touched."""

    def run(view: View, build: ResultBuilder) -> Spans | Restored:
        records, wanted = file_named(call, view, _required(path, "blame src/app.py"), project)
        edits = files.replaced_spans(records, wanted)
        if not (span or to):
            spans = [build.span_preview(source, edit) for source, edit in islice(edits, limit + 1)]
            return Spans(wanted.path, len(spans) > limit, spans[:limit])
        for source, edit in edits:
            if event_name(edit.id).startswith((span or "").lower()):
                return Restored(**structs.asdict(build.span(source, edit)), written=None)
        missing = f"span {span}" if span else "edit"
        raise PeerError(f"No {missing} of {wanted.path} is recorded.", hint="`peer restore PATH` lists them.")

    result = await _answer(call, run)
    if isinstance(result, Restored) and to:
        result.written = await _write_new(call, to, path, result.text)
    if isinstance(result, Restored) and result.redacted:
        call.say("A secret in this span was redacted, so it is not exactly what the file held.")
    return result


@operation("share", Group.ANSWERS, Access.READ, for_agents=True, reports_folder=True)
async def share(
    call: Call,
    id: Annotated[str | None, described("a session; by default, the latest")] = None,
    *,
    project: Where = None,
) -> Markdown:
    """Print a summary of a session to give to someone else, with secrets removed."""

    def run(view: View, build: ResultBuilder) -> Markdown:
        records = records_of(call, view, project or (EVERY_PROJECT if id else None))
        sources = [view.resolve(id, records.scope)] if id else records.latest_sessions(1)
        if not sources or sources[0].kind != CHUNK:
            raise BadArguments("There is no such session to share.", hint="Take an id from `peer sessions`.")
        return summaries.shared(records, build, sources[0], clean)

    clean = Cleaner.of(call.machine)
    return await _answer(call, run)


@operation("today", Group.ANSWERS, Access.READ, for_agents=True, reports_folder=True)
async def today(call: Call) -> Today:
    """Show today's sessions, machines, unread messages and recurring errors. `peer` alone does the same."""

    def run(view: View, build: ResultBuilder) -> Today:
        records = records_of(call, view, EVERY_PROJECT)
        recent = records_of(call, view, EVERY_PROJECT, since=RECENT)
        feed_filter = FeedFilter(inbox.KINDS, project_of(view, None))
        unread = inbox.unread(view, feed_filter, call.speaker.session)
        midnight = int(datetime.now().replace(hour=0, minute=0, second=0, microsecond=0).timestamp() * 1000)
        count = records.within(since=midnight).session_count()
        errors = recurring.errors(recent, 1) or recurring.errors(records, 1)
        asked = next(chain(recurring.questions(recent), recurring.questions(records)), None)
        return Today(
            name=view.machines.name(view.machines.me),
            total=records.session_count(),
            today=count,
            sessions=[build(Origin, source) for source in records.latest_sessions(min(count or 3, TODAY_SESSIONS))],
            peers=peers,
            messages=unread.messages[:TODAY_MESSAGES],
            more_messages=unread.more or len(unread.messages) > TODAY_MESSAGES,
            error=build.friction(errors[0]) if errors else None,
            question=build.question(asked) if asked else None,
        )

    peers = call.machine.service(Network).peers()
    return await _answer(call, run)
