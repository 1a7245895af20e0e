"""Answers about the work itself, from every machine's history."""

import os
from datetime import datetime
from itertools import chain, islice
from typing import Annotated

from msgspec import structs

from crdt.errors import BadArguments, PeerError
from crdt.log import wall_ms
from crdt.sessions import CHUNK, Event
from index.answers import digest, files, fixes, invocations, recurring
from index.answers.insights import insights as insights_of
from index.answers.names import Kind
from index.reader import Index, printed_id
from index.sources import Source
from peer.answers import documents
from peer.answers.asking import EVERY_PROJECT, Where, answer, file_named, records_of, required
from peer.answers.results import (
    Blame,
    Document,
    File,
    Files,
    Fix,
    Fixes,
    Frictions,
    How,
    Insights,
    Restored,
    Results,
    Span,
    Spans,
    Today,
    Visit,
    Work,
)
from peer.api.call import Call
from peer.api.caller_output import destination, written
from peer.api.operation import Access, Group, Limit, Project, Query, described, operation
from peer.line import inbox
from peer.line.feed import Audience
from peer.line.posting import project_of
from peer.net.service import Network
from peer.recall.results import Origin, event_name
from peer.recall.scopes import MachineName, Since
from peer.times import moment

FilePath = Annotated[str, described("a file, or the end of its path", max_length=4096)]
TODAY_SESSIONS, TODAY_MESSAGES, RECENT = 6, 3, "30d"
PREVIEW = 200


@operation("ctx", Group.ANSWERS, Access.READ)
async def ctx(
    call: Call, topic: Query = "", *, project: Where = None, since: Since = None, limit: Limit = 3
) -> Document:
    """Print a Markdown digest of this project, a topic or a session."""

    def run(index: Index, results: Results) -> Document:
        records = records_of(call, index, project, since=since)
        if not topic.strip():
            return documents.of_project(records, results, limit)
        if source := documents.session_named(records, topic.strip()):
            return documents.of_session(records.within(projects=None), results, source)
        return documents.of_topic(records, results, topic, wall_ms(), limit)

    return await answer(call, run)


@operation("blame", Group.ANSWERS, Access.READ)
async def blame(call: Call, path: FilePath, *, project: Where = None, limit: Limit = 5) -> Blame:
    """Show which sessions changed or discussed a file, and why."""

    def run(index: Index, results: Results) -> Blame:
        records, wanted = file_named(call, index, path, project)
        visits, total = files.visits(records, wanted, limit)
        sessions = [
            results(
                Visit,
                one.source,
                time=moment(one.time),
                path=one.path,
                action=one.action,
                edits=one.edits,
                event=None if one.event is None else event_name(one.event),
                asked=one.asked,
                said=one.said,
            )
            for one in visits
        ]
        return Blame(wanted.path, total, sessions)

    return await answer(call, run)


@operation("files", Group.ANSWERS, Access.READ)
async def files_about(
    call: Call, topic: Query, *, project: Where = None, since: Since = None, limit: Limit = 10
) -> Files:
    """List the files that the work on a topic touched."""

    def run(index: Index, results: Results) -> Files:
        found = files.files_about(records_of(call, index, project, since=since), topic, wall_ms())
        listed = [
            File(one.path, results(Origin, one.source).project, one.edits, one.sessions, printed_id(one.source.subject))
            for one in found[:limit]
        ]
        return Files(topic, len(found), listed)

    required(topic, "files login")
    return await answer(call, run)


@operation("how", Group.ANSWERS, Access.READ)
async def how(
    call: Call,
    what: Query,
    *,
    project: Where = None,
    machine: MachineName = None,
    since: Since = None,
    limit: Limit = 5,
) -> How:
    """Show how something is really run, and on which machine."""

    def run(index: Index, results: Results) -> How:
        records = records_of(call, index, project, machine, since)
        recipes, matched = invocations.recipes_for(records, what, limit)
        if not recipes and not project and records.scope.projects:
            recipes, matched = invocations.recipes_for(records.within(projects=None), what, limit)
        return How(what, matched, list(map(results.command, recipes)))

    required(what, "how test")
    return await answer(call, run)


@operation("fix", Group.ANSWERS, Access.READ)
async def fix(
    call: Call, error: Query, *, project: Project = None, machine: MachineName = None, limit: Limit = 3
) -> Fixes:
    """Show what cleared an error before.

    Give the error's line, a part of it, or the whole output. Every project is looked at.
    """

    def run(index: Index, results: Results) -> Fixes:
        records = records_of(call, index, project or EVERY_PROJECT, machine)
        traces, names, exact = fixes.occurrences(records, error)
        failures = fixes.failures_of(records, traces, max(fixes.MAX_TRIED, 2 * limit))
        searched = [] if traces else list(fixes.searched_failures(records, error))
        found = [results.fix(Fix, failure) for failure in fixes.best_failures(searched or failures, limit)]
        return Fixes(error, exact, records.sessions_with(names) or len(searched), found)

    error = required(await call.read_input() if error == "-" else error, "fix connection refused")
    return await answer(call, run)


@operation("friction", Group.ANSWERS, Access.READ)
async def friction(
    call: Call, *, project: Where = None, machine: MachineName = None, since: Since = None, limit: Limit = 8
) -> Frictions:
    """List the errors that three or more sessions have met."""

    def run(index: Index, results: Results) -> Frictions:
        found = recurring.frictions(records_of(call, index, project, machine, since), limit)
        return Frictions(list(map(results.friction, found)))

    return await answer(call, run)


@operation("insights", Group.ANSWERS, Access.READ)
async def insights(
    call: Call, error: Query = "", *, project: Where = None, since: Since = None, limit: Limit = 6
) -> Insights:
    """List what worked and what failed lately, or for errors with some words."""

    def run(index: Index, results: Results) -> Insights:
        records = records_of(call, index, project, since=since)
        traces = fixes.occurrences(records, error).traces if error.strip() else records.latest(Kind.ERROR, 50 * limit)
        found = insights_of(records, traces, limit)
        return Insights(list(map(results.insight, found)))

    return await answer(call, run)


@operation("wip", Group.ANSWERS, Access.READ)
async def wip(
    call: Call, *, project: Where = None, machine: MachineName = None, since: Since = None, limit: Limit = 4
) -> Work:
    """Show what the latest sessions were doing, and what they left open."""

    def run(index: Index, results: Results) -> Work:
        records = records_of(call, index, project, machine, since).within(without_session=call.speaker.session or None)
        return Work([results.digest(digest.digest_of(records, one)) for one in records.latest_sessions(limit)])

    return await answer(call, run)


def _span(results: Results, source: Source, edit: Event) -> Span:
    text = edit.old or edit.text
    return results(
        Span,
        source,
        time=moment(edit.time or source.ended),
        span=event_name(edit.id),
        path=edit.path,
        whole=not edit.old,
        lines=len(text.splitlines()),
        redacted="[REDACTED:" in text,
        text=text,
    )


async def _write_new(call: Call, to: str, original: str, text: str) -> str:
    target = destination(call, to)
    if os.path.realpath(target) == os.path.realpath(call.path(original)):
        raise PeerError(f"{to} is the original, which is never written to.", hint="Give --to another name.")
    if os.path.lexists(call.path(to)):
        raise PeerError(f"{to} exists, and nothing is overwritten.", hint="Give --to a new name.")
    async with written(call, target, replace=False, private=False) as write:
        await write(text.encode())
    return str(target)


@operation("restore", Group.ANSWERS, Access.READ)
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

    def run(index: Index, results: Results) -> Spans | Restored:
        records, wanted = file_named(call, index, path, project)
        found = files.replaced_spans(records, wanted)
        if not (span or to):
            edits = list(islice(found, limit + 1))
            spans = [structs.replace(_span(results, *one), text=files.lost_by(one[1])[:PREVIEW]) for one in edits]
            return Spans(wanted.path, len(spans) > limit, spans[:limit])
        for source, edit in found:
            if event_name(edit.id).startswith((span or "").lower()):
                return Restored(**structs.asdict(_span(results, source, edit)), written=None)
        raise PeerError(
            f"No {f'span {span}' if span else 'edit'} of {wanted.path} is recorded.",
            hint="`peer restore PATH` lists them.",
        )

    result = await answer(call, run)
    if isinstance(result, Restored) and to:
        result.written = await _write_new(call, to, path, result.text)
    if isinstance(result, Restored) and result.redacted:
        call.say("A secret in this span was redacted, so it is not exactly what the file held.")
    return result


@operation("share", Group.ANSWERS, Access.READ)
async def share(
    call: Call,
    id: Annotated[str | None, described("a session; by default, the latest")] = None,
    *,
    project: Where = None,
) -> Document:
    """Print a digest of a session to give to someone else, redacted again."""
    from peer.capture.service import Capture

    def run(index: Index, results: Results) -> Document:
        records = records_of(call, index, project or (EVERY_PROJECT if id else None))
        sources = [index.resolve(id, records.scope)] if id else records.latest_sessions(1)
        if not sources or sources[0].kind != CHUNK:
            raise BadArguments("There is no such session to share.", hint="Take an id from `peer sessions`.")
        return documents.shared(records, results, sources[0], capture.redact)

    capture = call.machine.service(Capture)
    return await answer(call, run)


@operation("today", Group.ANSWERS, Access.READ)
async def today(call: Call) -> Today:
    """Show today's sessions, machines, unread messages and what keeps coming back. This is `peer` alone."""

    def run(index: Index, results: Results) -> Today:
        records = records_of(call, index, EVERY_PROJECT)
        recent = records_of(call, index, EVERY_PROJECT, since=RECENT)
        audience = Audience(inbox.KINDS, project_of(call, index, None), visibility=records.scope.visibility)
        unread = inbox.unread(index, audience, call.speaker.session)
        midnight = int(datetime.now().replace(hour=0, minute=0, second=0, microsecond=0).timestamp() * 1000)
        count = records.within(since=midnight).session_count()
        errors = recurring.frictions(recent, 1) or recurring.frictions(records, 1)
        asked = next(chain(recurring.repeated_questions(recent), recurring.repeated_questions(records)), None)
        return Today(
            name=call.machine.replica.name,
            total=records.session_count(),
            today=count,
            sessions=[results(Origin, one) for one in records.latest_sessions(min(count or 3, TODAY_SESSIONS))],
            peers=peers,
            messages=unread.messages[:TODAY_MESSAGES],
            more_messages=unread.more or len(unread.messages) > TODAY_MESSAGES,
            error=results.friction(errors[0]) if errors else None,
            question=results.question(asked) if asked else None,
        )

    peers = call.machine.service(Network).peers()
    return await answer(call, run)
