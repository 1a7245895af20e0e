from collections.abc import Iterator

from cli.output import Line, accent, ago, bold, counted, dim, dotted, good, indented, one_line, table, view, warning
from peer.checkpoints.packing import Load, load_markdown
from peer.checkpoints.results import Checkpoints, Exported, Listed, Matches, Templates
from peer.checkpoints.tools import Done
from peer.saving.operations import Backfilled, Curated

SHOWN_SESSIONS = 3


def _branches(result: Checkpoints) -> Iterator[tuple[Listed, str, str]]:
    """Yield each checkpoint with the lines that lead to it, and those that pass beneath it."""
    last = {one.parent: one.name for one in result.checkpoints}
    beneath: dict[str | None, str] = {}
    for one in result.checkpoints:
        fork, bar = ("", "") if not one.parent else ("└─ ", "   ") if last[one.parent] == one.name else ("├─ ", "│  ")
        beneath[one.name] = beneath.get(one.parent, "") + bar
        yield one, beneath.get(one.parent, "") + fork, beneath[one.name] + ("│  " if one.name in last else "   ")


@view
def checkpoints(result: Checkpoints) -> Iterator[Line]:
    if result.notice:
        yield result.notice
    for one, lead, under in _branches(result):
        take = one.stage != one.name and f"a take of {one.stage}"
        facts = dotted(counted(len(one.sessions), "session"), take, one.links and f"linked to {', '.join(one.links)}")
        mark = good("* " if one.current else "+ " if one.loaded else "  ")
        yield mark, dim(f"{one.position:>2} {lead}"), bold(one.name), "  ", facts
        for saved in one.sessions[-SHOWN_SESSIONS:] if not result.notice else ():
            state = dotted("skipped" * saved.skipped, "summary" * saved.summarised, saved.agent, ago(saved.time))
            yield dim(f"     {under}"), accent(saved.id), f"  {one_line(saved.title, 50)}  ", state
    if not result.checkpoints:
        yield "No checkpoints in this project. Start one with `peer checkpoint new NAME`."
    elif not result.notice:
        yield dim("* is current. `peer load` takes it and those with +.")
    if result.template:
        coming = f" Next: {result.next_stage}." if result.next_stage else ""
        yield dim(f"Stages ({result.template}): {', '.join(result.stages)}.{coming}")


@view
def templates(result: Templates) -> Iterator[Line]:
    yield from table([bold(name), ", ".join(stages)] for name, stages in result.templates.items())


@view
def load(result: Load) -> Iterator[Line]:
    yield load_markdown(result).rstrip()


@view
def matches(result: Matches) -> Iterator[Line]:
    for hit in result.hits:
        yield accent(hit.id), "  ", dotted(hit.checkpoint, "skipped" * hit.skipped, hit.agent, ago(hit.time))
        yield indented(hit.snippet)
    if not result.hits:
        yield "Nothing in the checkpoints matches."


@view
def exported(result: Exported) -> Iterator[Line]:
    yield f"Wrote {counted(len(result.files), 'file')} to {result.folder}."


@view
def done(result: Done) -> Iterator[Line]:
    yield result.notice


@view
def curated(result: Curated) -> Iterator[Line]:
    size = f"{counted(len(result.exchanges), 'exchange')}, about {result.tokens:,} tokens"
    if result.notice:
        yield f"{result.notice}: ", accent(result.id), "  ", dotted(result.title, size)
        return
    yield accent(result.id), "  ", dotted(result.checkpoint or "not saved", "skipped" * result.skipped, size)
    if result.summary:
        yield from ("", bold("Summary, loaded instead of the dialogue"), indented(result.summary))
    for one in result.exchanges:
        yield ""
        yield bold(one.number), "  ", warning("dropped" if one.dropped else "rewritten" * one.rewritten)
        yield from (indented(f"User: {one.prompt}"), indented(f"Agent: {one.reply}"))
    if result.history:
        yield ""
    yield from (dotted(f"{step.time:%Y-%m-%d %H:%M}", step.what) for step in result.history)


@view
def backfilled(result: Backfilled) -> Iterator[Line]:
    if result.dry_run:
        yield from table([accent(one.id), dim(ago(one.time)), one_line(one.title, 70)] for one in result.sessions)
    done = "Would save" if result.dry_run else "Saved"
    yield f"{done} {counted(len(result.sessions), 'session')} to {result.checkpoint}."
