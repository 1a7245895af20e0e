"""How checkpoints and saved sessions are printed."""

from collections.abc import Iterator

from cli.output import Line, accent, ago, bold, counted, dim, dotted, good, indented, one_line, table, view, warning
from peer.features.checkpoints.curation_operations import Backfilled, CuratedSession
from peer.features.checkpoints.dialogue import NumberedExchange
from peer.features.checkpoints.packing import Load, load_markdown
from peer.features.checkpoints.results import (
    CheckpointHits,
    Checkpoints,
    ExportedCheckpoints,
    ListedCheckpoint,
    Notice,
    Templates,
)

SHOWN_SESSIONS = 3


def _branches(result: Checkpoints) -> Iterator[tuple[ListedCheckpoint, str, str]]:
    """Yield each checkpoint with the tree's lines that stand before its name, and those before its sessions."""
    last_child = {checkpoint.parent: checkpoint.name for checkpoint in result.checkpoints}
    child_indents: dict[str | None, str] = {}
    for checkpoint in result.checkpoints:
        if not checkpoint.parent:
            fork = bar = ""
        elif last_child[checkpoint.parent] == checkpoint.name:
            fork, bar = "└─ ", "   "
        else:
            fork, bar = "├─ ", "│  "
        indent = child_indents.get(checkpoint.parent, "")
        child_indents[checkpoint.name] = indent + bar
        bar_to_children = "│  " if checkpoint.name in last_child else "   "
        yield checkpoint, indent + fork, indent + bar + bar_to_children


def _mark_of(checkpoint: ListedCheckpoint) -> str:
    if checkpoint.current:
        return "* "
    return "+ " if checkpoint.loaded else "  "


@view
def checkpoints(result: Checkpoints) -> Iterator[Line]:
    if result.notice:
        yield result.notice
    for checkpoint, before_name, before_sessions in _branches(result):
        take = checkpoint.stage != checkpoint.name and f"a take of {checkpoint.stage}"
        links = checkpoint.links and f"linked to {', '.join(checkpoint.links)}"
        facts = dotted(counted(len(checkpoint.sessions), "session"), take, links)
        position = dim(f"{checkpoint.position:>2} {before_name}")
        yield good(_mark_of(checkpoint)), position, bold(checkpoint.name), "  ", facts
        if result.notice:
            continue
        for saved in checkpoint.sessions[-SHOWN_SESSIONS:]:
            state = dotted(saved.skipped and "skipped", saved.summarised and "summary", saved.agent, ago(saved.time))
            yield dim(f"     {before_sessions}"), accent(saved.id), f"  {one_line(saved.title, 50)}  ", state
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
def matches(result: CheckpointHits) -> Iterator[Line]:
    for hit in result.hits:
        yield accent(hit.id), "  ", dotted(hit.checkpoint, hit.skipped and "skipped", hit.agent, ago(hit.time))
        yield indented(hit.snippet)
    if not result.hits:
        yield "Nothing in the checkpoints matches."


@view
def exported(result: ExportedCheckpoints) -> Iterator[Line]:
    yield f"Wrote {counted(len(result.files), 'file')} to {result.folder}."


@view
def notice(result: Notice) -> Iterator[Line]:
    yield result.notice


def _curation_of(exchange: NumberedExchange) -> str:
    if exchange.dropped:
        return "dropped"
    return "rewritten" if exchange.rewritten else ""


@view
def curated(result: CuratedSession) -> Iterator[Line]:
    size = f"{counted(len(result.exchanges), 'exchange')}, about {result.tokens:,} tokens"
    if result.notice:
        yield f"{result.notice}: ", accent(result.id), "  ", dotted(result.title, size)
        return
    yield accent(result.id), "  ", dotted(result.checkpoint or "not saved", result.skipped and "skipped", size)
    if result.summary:
        yield from ("", bold("Summary, loaded instead of the dialogue"), indented(result.summary))
    for exchange in result.exchanges:
        yield ""
        yield bold(exchange.number), "  ", warning(_curation_of(exchange))
        yield indented(f"User: {exchange.prompt}")
        yield indented(f"Agent: {exchange.reply}")
    if result.history:
        yield ""
    yield from (dotted(f"{step.time:%Y-%m-%d %H:%M}", step.what) for step in result.history)


@view
def backfilled(result: Backfilled) -> Iterator[Line]:
    if result.dry_run:
        yield from table(
            [accent(session.id), dim(ago(session.time)), one_line(session.title, 70)] for session in result.sessions
        )
    done = "Would save" if result.dry_run else "Saved"
    yield f"{done} {counted(len(result.sessions), 'session')} to {result.checkpoint}."
