"""How `peer config`, `install`, `uninstall`, `disable` and `service` print their results."""

import json
from collections.abc import Iterator
from pathlib import Path

from cli.output import Line, Span, bad, bold, dim, good, table, view, warning
from peer.features.setup.autostart import ServiceState
from peer.features.setup.installer import FileChange, InstallReport
from peer.features.setup.operations import Config


@view
def config(result: Config) -> Iterator[Line]:
    if len(result.settings) > 1:
        yield dim(f"# {result.path}")
    for key, value in result.settings.items():
        yield f"{key} = {json.dumps(value, ensure_ascii=False)}"


DRY_RUN_ACTIONS = {"created": "would create", "changed": "would change", "removed": "would remove"}


def _row(file: FileChange, dry_run: bool) -> list[Span]:
    path = Path(file.path)
    home = Path.home()
    shown = f"~/{path.relative_to(home)}" if path.is_relative_to(home) else file.path
    if file.problem:
        return [bad("left alone"), shown, warning(file.problem)]
    if file.action == "unchanged":
        action = dim(file.action)
    else:
        action = good(DRY_RUN_ACTIONS[file.action] if dry_run else file.action)
    return [action, shown, dim(", ".join(file.roles))]


@view
def report(result: InstallReport) -> Iterator[Line]:
    for agent in result.agents:
        yield bold(agent.title), dim(f"  in {agent.project}" if agent.project else "")
        yield from table((_row(file, result.dry_run) for file in agent.files), by="  ")
        if agent.advice:
            yield warning(f"  {agent.advice}")
    yield from result.notes


@view
def service(result: ServiceState) -> Iterator[Line]:
    if not result.installed:
        yield "There is no service: Peer starts with the first command. `peer service install` starts it at login."
    else:
        yield f"The {result.manager} service is {'running' if result.running else 'installed, but not running'}."
        yield dim(result.path)
