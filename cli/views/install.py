from collections.abc import Iterator
from pathlib import Path

from cli.output import Line, Span, bad, bold, dim, good, table, view, warning
from peer.install.installer import FileChange, Report

WOULD = {"created": "would create", "changed": "would change", "removed": "would remove"}


def _row(file: FileChange, dry_run: bool) -> list[Span]:
    path, home = Path(file.path), Path.home()
    shown = f"~/{path.relative_to(home)}" if path.is_relative_to(home) else file.path
    if file.problem:
        return [bad("left alone"), shown, warning(file.problem)]
    action = dim(file.action) if file.action == "unchanged" else good(WOULD[file.action] if dry_run else file.action)
    return [action, shown, dim(", ".join(file.roles))]


@view
def report(result: Report) -> Iterator[Line]:
    for agent in result.agents:
        yield bold(agent.title), dim(f"  in {agent.project}" if agent.project else "")
        yield from table((_row(file, result.dry_run) for file in agent.files), by="  ")
        if agent.advice:
            yield warning(f"  {agent.advice}")
    yield from result.notes
