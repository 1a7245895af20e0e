"""Prints the answers about files, commands, errors and open work."""

from collections.abc import Callable, Iterator
from functools import wraps
from typing import TypeVar

from msgspec import structs

from cli.output import (
    Line,
    accent,
    ago,
    bad,
    bold,
    counted,
    dim,
    dotted,
    good,
    indented,
    one_line,
    table,
    view,
    warning,
)
from cli.views.features.messaging import event as message_lines
from cli.views.features.recall import session_row
from cli.views.sync import peer_lines
from index.core.formatting import listing
from peer.features.answers.results import (
    Answer,
    Blame,
    Files,
    Fix,
    Fixes,
    Friction,
    Frictions,
    How,
    Insights,
    Markdown,
    Restored,
    Spans,
    Today,
    Work,
)
from peer.memory.results import Origin

MATCHES = {
    "request": "No command has these words. These ran when someone asked for it.",
    "some": "No command has all these words. These have some.",
}
VERDICTS = {"worked": good, "failed": bad, "flaky": warning}
A = TypeVar("A", bound=Answer)


def _answer(lines_of: Callable[[A], Iterator[Line]]) -> Callable[[A], Iterator[Line]]:
    """Register a view that ends by saying what the trust policy withheld."""

    @wraps(lines_of)
    def lines(result: A) -> Iterator[Line]:
        yield from lines_of(result)
        if result.withheld:
            yield warning(f"The trust policy withheld {counted(result.withheld, 'session')}.")

    return view(lines)


def _heading(origin: Origin, event: str | None = None, *facts: object, indent: str = "") -> Iterator[Line]:
    facts = *facts, origin.agent, origin.where, origin.machine, ago(origin.time)
    yield indent, accent(origin.id), dim(f":{event}" if event else ""), "  ", dotted(*facts)
    yield from ((indent, "  ", warning(mark)) for mark in origin.marks)


def _labelled(label: str, text: str) -> Iterator[Line]:
    if text:
        yield dim(f"  {label:7}"), text


@_answer
def markdown(result: Markdown) -> Iterator[Line]:
    yield result.markdown


@_answer
def blame(result: Blame) -> Iterator[Line]:
    if not result.sessions:
        yield f"No session touched {result.path}."
        return
    first = result.sessions[0]
    for session in result.sessions:
        action = counted(session.edits, "edit") if session.edits else session.action
        yield from _heading(session, session.event, action)
        if session is first or session.path != first.path:
            yield from _labelled("File", session.path)
        yield from _labelled("Asked", session.asked)
        yield from _labelled("Said", session.said)
        yield ""
    shown = f"{len(result.sessions)} of " if result.total > len(result.sessions) else ""
    yield dim(f"{shown}{counted(result.total, 'session')}.")


@_answer
def files(result: Files) -> Iterator[Line]:
    several_projects = len({file.project for file in result.files}) > 1
    yield from table(
        (
            file.path,
            dotted(
                several_projects and file.project,
                counted(file.edits, "edit") if file.edits else "read",
                counted(file.sessions, "session"),
            ),
            accent(file.id),
        )
        for file in result.files
    )
    if not result.files:
        yield f"No files are recorded for {one_line(result.topic)}"
    elif result.total > len(result.files):
        yield dim(f"{len(result.files)} of {counted(result.total, 'file')}. See more with --limit.")


@_answer
def how(result: How) -> Iterator[Line]:
    if result.matched in MATCHES:
        yield dim(MATCHES[result.matched])
    for command in result.commands:
        text = command.command if len(command.command) <= 400 else one_line(command.command, 400)
        yield accent("$ "), dim(f"cd {command.folder} && " if command.folder else ""), bold(indented(text).lstrip())
        record = f"worked {counted(command.worked, 'time')} on {', '.join(command.machines)}"
        if not command.worked:
            record = "an agent wrote this out; no run is recorded"
        facts = dotted(
            record, command.failed and f"failed {command.failed:,}", command.project, f"last {ago(command.time)}"
        )
        yield "  ", facts, "  ", accent(command.id), dim(f":{command.event}")
        yield from (("  ", warning(mark)) for mark in command.marks)
    if not result.commands:
        yield f"No command that worked is recorded for {one_line(result.what)}"


def _fix(fix: Fix) -> Iterator[Line]:
    yield from _heading(fix, fix.event)
    yield from _labelled("Ran", one_line(fix.command, 160))
    yield dim("  Error  "), bad(one_line(fix.error, 240))
    yield from _labelled("Said", fix.explanation)
    path = ""
    label = dim("  Fix    " if fix.way else "  Next   ")
    for step in fix.steps:
        if step.command:
            yield label, bold(f"$ {one_line(step.command, 300)}")
        elif step.path != path:
            yield label, bold(f"edit {step.path}")
        path = step.path
        yield from (bad(f"         - {line}") for line in step.removed)
        yield from (good(f"         + {line}") for line in step.added)
    if fix.way == "replaced" and fix.passed != fix.command:
        yield label, bold(f"$ {one_line(fix.passed or '', 400)}"), dim("  instead")
    elif fix.way == "retried":
        yield from _labelled("Then", "it passed on a rerun with nothing changed, so it may be flaky")
    elif fix.way and not fix.steps:
        yield dim("  Fix    "), bold(fix.summary)
    if fix.passed and fix.steps:
        yield from _labelled("Then", f"{'it' if fix.passed == fix.command else one_line(fix.passed, 120)} passed")
    yield from _labelled("Then", fix.doubt or "")
    if fix.suppression:
        yield "  ", warning("This is only a suppression: it silences the check, and the cause remains.")


@_answer
def fixes(result: Fixes) -> Iterator[Line]:
    for fix in result.fixes:
        yield from _fix(fix)
        yield ""
    if result.fixes:
        which = "this error" if result.exact else "an error with these words"
        yield dim(f"{counted(result.sessions, 'session')} met {which}.")
    else:
        yield "No command is recorded to have failed with that. `peer search` also looks at what was said."


def _friction(error: Friction) -> Iterator[Line]:
    yield "  ", bad(one_line(error.message, 160))
    facts = dotted(counted(error.sessions, "session"), counted(error.times, "time"), f"last {ago(error.last)}")
    yield "    ", facts, "  ", accent(error.id), dim(f":{error.event}")
    yield f"    Cleared there by {error.summary}." if error.summary else dim("    No fix is recorded.")
    yield from (("    ", warning(mark)) for mark in error.marks)


@_answer
def frictions(result: Frictions) -> Iterator[Line]:
    yield bold("Errors that keep coming back") if result.errors else "No error was met by three or more sessions."
    for error in result.errors:
        yield from _friction(error)


@_answer
def insights(result: Insights) -> Iterator[Line]:
    for insight in result.insights:
        yield VERDICTS[insight.verdict](f"{insight.verdict.capitalize()}: "), insight.text
        if insight.why:
            yield indented(insight.why)
        yield from _heading(insight, insight.event, indent="  ")
        yield ""
    if not result.insights:
        yield "No insights. They come from commands that failed, and what was done next."


@_answer
def work(result: Work) -> Iterator[Line]:
    for session in result.sessions:
        yield from _heading(session)
        yield from _labelled("Task", one_line(session.task, 160))
        yield from _labelled("Latest", one_line(session.latest, 160))
        yield from _labelled("Said", session.outcome)
        yield from _labelled("Edited", listing(session.files, 4))
        yield from ((dim("  Open   "), warning(item)) for item in session.open)
        yield ""
    if not result.sessions:
        yield "No sessions. `peer index` captures those on this disk."


@_answer
def spans(result: Spans) -> Iterator[Line]:
    several_files = len({(span.project, span.path) for span in result.spans}) > 1
    for span in result.spans:
        size = f"{counted(span.lines, 'line')} {'written whole' if span.whole else 'replaced'}"
        where = several_files and f"{span.project or ''} {span.path}"
        yield (
            accent(span.span),
            "  ",
            dotted(size, span.redacted and "redacted", where, span.machine, ago(span.time), f"session {span.id}"),
        )
        yield f"  {one_line(span.text, 110)}"
    if result.spans:
        more = " See more with --limit." if result.more else ""
        yield dim(f"Print one with `peer restore PATH SPAN`, or add --to NEW_FILE.{more}")
    else:
        yield f"No edit of {result.path} is recorded."


@view
def restored(result: Restored) -> Iterator[Line]:
    if not result.written:
        yield result.text.removesuffix("\n")
        return
    yield f"Wrote {counted(result.lines, 'line')} of {result.path} to {result.written}."
    yield from map(warning, result.marks)


@_answer
def today(result: Today) -> Iterator[Line]:
    yield bold(result.name), dim(f"  {counted(result.total, 'session')} remembered")
    yield from ("", bold(f"Today: {counted(result.today, 'session')}" if result.today else "No sessions today"))
    yield from table((session_row(session, 56) for session in result.sessions), "  ")
    if result.peers:
        yield from ("", bold("Machines"), *peer_lines(result.peers))
    if result.messages:
        yield from ("", (bold("Unread"), dim("  `peer inbox` has more" if result.more_messages else "")))
        for message in result.messages:
            yield from message_lines(structs.replace(message, text=one_line(message.text, 200)))
    if result.error:
        yield from ("", bold("An error that keeps coming back"), *_friction(result.error))
    if asked := result.question:
        yield from ("", bold(f"Asked in {asked.sessions} sessions"), ("  ", asked.question, "  ", accent(asked.id)))
        yield from (dim(f"    {line}") for line in (asked.answer, *asked.marks) if line)
    advice = "`peer WORDS` searches." if result.total else "`peer install` connects your agents."
    if not result.peers:
        advice += " `peer pair` adds a machine."
    yield ""
    yield dim(f"{advice} `peer --help` has the rest.")
