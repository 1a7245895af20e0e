"""From a plan to the command that starts the agent. This runs in the caller's process, with its environment."""

import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Literal
from uuid import uuid4

from msgspec import Struct

from crdt.errors import PeerError
from peer import agents
from peer.agents.kit.copies import Copy, Written
from peer.agents.wiring import Wiring
from peer.api.untrusted import inert
from peer.files import write_new
from peer.install.layout import homes_of
from peer.resume.plan import Plan

IMPORT_SECONDS = 120


class Launch(Struct, kw_only=True):
    id: str
    title: str
    origin: str
    agent: str
    cwd: str
    notes: list[str]
    how: Literal["reopened", "copied", "briefed"] = "briefed"
    command: list[str] = []  # none for an agent that cannot be started from a terminal
    session: str | None = None  # the agent's id for the session that it opens
    transcript: str | None = None
    brief: str | None = None


def _filled(template: Sequence[str], **values: str) -> list[str]:
    return [word.format_map(values) for word in template]


def program_of(command: Sequence[str], environment: Mapping[str, str]) -> str:
    if not (found := shutil.which(command[0], path=environment.get("PATH"))):
        raise PeerError(f"`{command[0]}` is not on the PATH.", hint="Install it, or choose another agent.")
    return str(Path(found).absolute())


def launch_of(plan: Plan, environment: Mapping[str, str], *, starts: bool, dry_run: bool = False) -> Launch:
    """Write the transcript, if the plan calls for one. An agent that is about to be started must be there first."""
    wiring = agents.load(plan.agent).wiring
    launch = Launch(id=plan.id, title=plan.title, origin=plan.origin, agent=plan.agent, cwd=plan.cwd, notes=plan.notes)
    if wiring and plan.reopen:
        launch.how, launch.session = "reopened", plan.reopen
    elif wiring and (written := _written(plan, wiring, environment)):
        if starts:
            program_of(wiring.resume, environment)
        launch.how, launch.session = "copied", written.session
        launch.transcript = None if written.importer else str([*written.files][-1])
        if not dry_run:
            _save(written, plan.cwd, environment)
    else:
        launch.brief = plan.brief
    if wiring:
        template = wiring.resume if launch.session else wiring.start
        launch.command = _filled(template, id=wiring.own_id(launch.session or ""), cwd=plan.cwd, prompt=plan.brief)
    return launch


def _written(plan: Plan, wiring: Wiring, environment: Mapping[str, str]) -> Written | None:
    if not (plan.exchanges and wiring.write):
        return None
    copy = Copy(
        session=str(uuid4()),
        home=homes_of(wiring, environment)[0],
        cwd=plan.cwd,
        title=inert(plan.title),
        exchanges=plan.exchanges,
        now=datetime.now().astimezone(),
        environment=environment,
    )
    return wiring.write(copy)


def _save(written: Written, cwd: str, environment: Mapping[str, str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, path) for path in written.files]  # only an importer's are relative
        for path, content in zip(paths, written.files.values(), strict=True):
            write_new(path, content)
        if written.importer:
            command = [program_of(written.importer, environment), *_filled(written.importer[1:], file=str(paths[0]))]
            _import(command, cwd, environment)


def _import(command: list[str], cwd: str, environment: Mapping[str, str]) -> None:
    hint = "`peer handoff` gives that agent a brief instead."
    try:
        subprocess.run(
            command,
            cwd=cwd,
            env={**environment, "PWD": cwd},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=IMPORT_SECONDS,
            check=True,
        )
    except subprocess.SubprocessError as error:
        said = " ".join((getattr(error, "stderr", None) or b"").decode(errors="replace").split())[-300:]
        raise PeerError(f"{command[0]} did not import the session: {said or error}", hint=hint) from error
