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
from cli.views.line import event as message_lines
from cli.views.net import peer_lines
from index.wording import listing
from peer.answers.results import (
    Answer,
    Blame,
    Document,
    Files,
    Fix,
    Fixes,
    Friction,
    Frictions,
    How,
    Insights,
    Restored,
    Spans,
    Today,
    Work,
)
from peer.recall.results import Origin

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


def _heading(origin: Origin, event: str | None = None, *facts: object, by: str = "") -> Iterator[Line]:
    facts = *facts, origin.agent, origin.where, origin.machine, ago(origin.time)
    yield by, accent(origin.id), dim(f":{event}" if event else ""), "  ", dotted(*facts)
    yield from ((by, "  ", warning(mark)) for mark in origin.marks)


def _labelled(label: str, text: str) -> Iterator[Line]:
    if text:
        yield dim(f"  {label:7}"), text


@_answer
def document(result: Document) -> Iterator[Line]:
    yield result.markdown


@_answer
def blame(result: Blame) -> Iterator[Line]:
    for visit in result.sessions:
        yield from _heading(visit, visit.event, counted(visit.edits, "edit") if visit.edits else visit.action)
        yield from _labelled(
            "File", visit.path if visit.path != result.sessions[0].path or visit is result.sessions[0] else ""
        )
        yield from _labelled("Asked", visit.asked)
        yield from _labelled("Said", visit.said)
        yield ""
    shown = f"{len(result.sessions)} of " if result.total > len(result.sessions) else ""
    yield (
        dim(f"{shown}{counted(result.total, 'session')}.") if result.sessions else f"No session touched {result.path}."
    )


@_answer
def files(result: Files) -> Iterator[Line]:
    several = len({one.project for one in result.files}) > 1
    yield from table(
        (
            one.path,
            dotted(
                several and one.project,
                counted(one.edits, "edit") if one.edits else "read",
                counted(one.sessions, "session"),
            ),
            accent(one.id),
        )
        for one in result.files
    )
    if not result.files:
        yield f"No files are recorded for {one_line(result.topic)}"
    elif result.total > len(result.files):
        yield dim(f"{len(result.files)} of {counted(result.total, 'file')}. See more with --limit.")


@_answer
def how(result: How) -> Iterator[Line]:
    if result.matched in MATCHES:
        yield dim(MATCHES[result.matched])
    for one in result.commands:
        command = one.command if len(one.command) <= 400 else one_line(one.command, 400)
        yield accent("$ "), dim(f"cd {one.folder} && " if one.folder else ""), bold(indented(command).lstrip())
        record = f"worked {counted(one.worked, 'time')} on {', '.join(one.machines)}"
        facts = dotted(record, one.failed and f"failed {one.failed:,}", one.project, f"last {ago(one.time)}")
        yield "  ", facts, "  ", accent(one.id), dim(f":{one.event}")
        yield from (("  ", warning(mark)) for mark in one.marks)
    if not result.commands:
        yield f"No command that worked is recorded for {one_line(result.what)}"


def _fix(fix: Fix) -> Iterator[Line]:
    yield from _heading(fix, fix.event)
    yield from _labelled("Ran", one_line(fix.command, 160))
    yield dim("  Error  "), bad(one_line(fix.error, 240))
    yield from _labelled("Said", fix.explanation)
    path, label = "", dim("  Fix    " if fix.way else "  Next   ")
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
    elif fix.way and not fix.steps:
        yield dim("  Fix    "), bold(fix.summary)
    if fix.passed and fix.steps:
        yield from _labelled("Then", f"{'it' if fix.passed == fix.command else one_line(fix.passed, 120)} passed")
    elif not fix.way:
        yield from _labelled("Then", "no later run shows that the error was cleared")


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
    for one in result.insights:
        yield VERDICTS[one.verdict](f"{one.verdict.capitalize()}: "), one.text
        if one.why:
            yield indented(one.why)
        yield from _heading(one, one.event, by="  ")
        yield ""
    if not result.insights:
        yield "No insights. They come from commands that failed, and what was done next."


@_answer
def work(result: Work) -> Iterator[Line]:
    for one in result.sessions:
        yield from _heading(one)
        yield from _labelled("Task", one_line(one.task, 160))
        yield from _labelled("Latest", one_line(one.latest, 160))
        yield from _labelled("Said", one.outcome)
        yield from _labelled("Edited", listing(one.files, 4))
        yield from ((dim("  Open   "), warning(item)) for item in one.open)
        yield ""
    if not result.sessions:
        yield "No sessions. `peer index` takes in those on this disk."


@_answer
def spans(result: Spans) -> Iterator[Line]:
    several = len({(one.project, one.path) for one in result.spans}) > 1
    for one in result.spans:
        size = f"{counted(one.lines, 'line')} {'written whole' if one.whole else 'replaced'}"
        where = several and f"{one.project or ''} {one.path}"
        yield (
            accent(one.span),
            "  ",
            dotted(size, one.redacted and "redacted", where, one.machine, ago(one.time), f"session {one.id}"),
        )
        yield f"  {one_line(one.text, 110)}"
    if result.spans:
        yield dim(
            f"Print one with `peer restore PATH SPAN`, or add --to NEW_FILE.{' See more with --limit.' * result.more}"
        )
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
    yield from table(
        (
            (
                accent(one.id),
                dim(ago(one.time)),
                one.agent or "",
                one.project or "",
                one.machine,
                one_line(one.title, 56),
            )
            for one in result.sessions
        ),
        "  ",
    )
    if result.peers:
        yield from ("", bold("Machines"), *peer_lines(result.peers))
    if result.messages:
        yield from ("", (bold("Unread"), dim("  `peer inbox` has more" * result.more_messages)))
        for message in result.messages:
            yield from message_lines(structs.replace(message, text=one_line(message.text, 200)))
    if result.error:
        yield from ("", bold("An error that keeps coming back"), *_friction(result.error))
    if asked := result.question:
        yield from ("", bold(f"Asked in {asked.sessions} sessions"), ("  ", asked.question, "  ", accent(asked.id)))
        yield from (dim(f"    {line}") for line in (asked.answer, *asked.marks) if line)
    advice = "`peer WORDS` searches." if result.total else "`peer install` connects your agents."
    yield from (
        "",
        dim(f"{advice}{'' if result.peers else ' `peer pair` adds a machine.'} `peer --help` has the rest."),
    )
