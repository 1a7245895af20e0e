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
from peer.agents.kit.transcript_writer import SessionCopy, WrittenSession
from peer.agents.wiring import Wiring
from peer.features.resume.brief_file import new_brief_path, prompt_for, write_brief
from peer.features.resume.plan import ResumePlan
from peer.features.setup.layout import homes_of
from peer.runtime.files import write_new
from peer.runtime.untrusted import inert

IMPORT_SECONDS = 120


class Launch(Struct, kw_only=True):
    """How the agent is started."""

    id: str
    title: str
    origin: str
    agent: str
    cwd: str
    notes: list[str]
    how: Literal["reopened", "copied", "briefed"] = "briefed"
    command: list[str] = []  # empty for an agent that cannot be started from a terminal
    session: str | None = None  # the agent's id for the session that it opens
    transcript: str | None = None
    brief: str | None = None
    brief_file: str | None = None  # from which the command has the agent read the brief


def _filled(template: Sequence[str], **values: str) -> list[str]:
    return [word.format_map(values) for word in template]


def program_of(command: Sequence[str], environment: Mapping[str, str]) -> str:
    """Return the absolute path of a command's program."""
    program = shutil.which(command[0], path=environment.get("PATH"))
    if not program:
        raise PeerError(f"`{command[0]}` is not on the PATH.", hint="Install it, or choose another agent.")
    return str(Path(program).absolute())


def launch_of(plan: ResumePlan, environment: Mapping[str, str], *, starts: bool, dry_run: bool = False) -> Launch:
    """Return the command for a plan, and write the copy of the session or the brief that it needs.

    `starts` says that the agent is about to be started. Then nothing is written unless it is installed.
    """
    wiring = agents.load(plan.agent).wiring
    launch = Launch(id=plan.id, title=plan.title, origin=plan.origin, agent=plan.agent, cwd=plan.cwd, notes=plan.notes)
    if wiring and plan.reopen:
        launch.how = "reopened"
        launch.session = plan.reopen
    elif wiring and (written := _copy_for_agent(plan, wiring, environment)):
        if starts:
            program_of(wiring.resume, environment)
        launch.how = "copied"
        launch.session = written.session
        launch.transcript = None if written.importer else str([*written.files][-1])
        if not dry_run:
            _save(written, plan.cwd, environment)
    else:
        launch.brief = plan.brief
    if wiring and launch.session:
        launch.command = _filled(wiring.resume, id=wiring.own_id(launch.session), cwd=plan.cwd)
    elif wiring and wiring.start:
        if starts:
            program_of(wiring.start, environment)
        _start_with_brief(launch, plan.brief, wiring, dry_run=dry_run)
    return launch


def _start_with_brief(launch: Launch, brief: str, wiring: Wiring, *, dry_run: bool) -> None:
    """Write the brief's file, and give the launch the command that names it. In a sandbox it may get no command."""
    path = new_brief_path()
    if not dry_run:
        try:
            write_brief(path, brief)
        except OSError as error:
            launch.notes.append(f"The brief cannot be saved for the agent ({error.strerror}), so paste it yourself.")
            return
    launch.brief_file = str(path)
    prompt = prompt_for(brief, wiring.mention(str(path)))
    launch.command = _filled(wiring.start, prompt=prompt, file=str(path), folder=str(path.parent))


def _copy_for_agent(plan: ResumePlan, wiring: Wiring, environment: Mapping[str, str]) -> WrittenSession | None:
    """Return the plan's exchanges in the agent's own format, if there are any and Peer can write that format."""
    if not (plan.exchanges and wiring.write):
        return None
    copy = SessionCopy(
        session=str(uuid4()),
        home=homes_of(wiring, environment)[0],
        cwd=plan.cwd,
        title=inert(plan.title),
        exchanges=plan.exchanges,
        now=datetime.now().astimezone(),
        environment=environment,
    )
    return wiring.write(copy)


def _save(written: WrittenSession, cwd: str, environment: Mapping[str, str]) -> None:
    """Write the files into the agent's store, or hand them to its import command."""
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, path) for path in written.files]  # an absolute path stays as it is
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
        stderr = getattr(error, "stderr", None) or b""
        complaint = " ".join(stderr.decode(errors="replace").split())[-300:]
        raise PeerError(f"{command[0]} did not import the session: {complaint or error}", hint=hint) from error
