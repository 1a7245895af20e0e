"""The lines of `peer doctor` that say whether each agent is wired, and whether its hooks run."""

import asyncio
import json
import os
import shlex
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from msgspec import field

from peer import agents
from peer.agents.wiring import Entry, Item, Part, Role
from peer.agents.wiring.config_text import Unusable
from peer.features.injection.service import HookSettings, Injector
from peer.features.setup.config_file import ConfigFile
from peer.features.setup.installer import Installer
from peer.features.setup.layout import Layout
from peer.features.setup.ledger import Installation, Ledger
from peer.runtime.call import Call
from peer.runtime.doctor_checks import Finding, check
from peer.runtime.times import local_time


class WiringFinding(Finding):
    hooks: dict[str, datetime | None] = field(default_factory=dict)  # when each last ran


@check("Agents")
async def integrations(call: Call) -> list[Finding]:
    installer = Installer(call.machine.folder, call.environment)
    ledger = installer.ledger
    injector = call.machine.service(Injector)
    findings: list[Finding] = []
    for installation in ledger.installations:
        layout = Layout(installation, call.machine.folder)
        last_runs = injector.last_runs(installation.agent)
        findings.append(await asyncio.to_thread(_finding_for, layout, ledger, last_runs))
    wired = {installation.agent for installation in ledger.installations}
    for name in await asyncio.to_thread(installer.present_agents):
        if name in ledger.disabled:
            findings.append(Finding(name, "disabled"))
        elif name not in wired:
            findings.append(Finding(name, "missing", fix=f"Run `peer install {name}`, or `peer disable {name}`."))
    if not call.machine.settings(HookSettings).inject:
        findings.append(Finding("automatic recall", "off", "`inject` in the settings' [hooks]"))
    return findings


class Fault(NamedTuple):
    state: str
    detail: str
    fix: str


def _finding_for(layout: Layout, ledger: Ledger, last_runs: dict[str, int]) -> WiringFinding:
    installation = layout.installation
    dialect = layout.wiring.dialect if Role.HOOKS in installation.roles else None
    subject = installation.agent
    if installation.project:
        subject += f" in {Path(installation.project).name}"
    roles = dict.fromkeys(part.role for _, part in layout.wanted)
    finding = WiringFinding(subject, "wired", ", ".join(roles))
    if last_runs:
        finding.last = local_time(max(last_runs.values()))
        finding.hooks = {event: local_time(time) for event, time in last_runs.items()}
    elif dialect:
        finding.hooks = dict.fromkeys(dialect.events)
    if fault := _first_fault(layout, ledger):
        finding.state, finding.detail, finding.fix = fault
    elif dialect and last_runs:
        finding.detail += f" · hooks that have run: {', '.join(last_runs)}"
    elif dialect:
        finding.detail += " · no hook has run yet"
    return finding


def _first_fault(layout: Layout, ledger: Ledger) -> Fault | None:
    installation = layout.installation
    command = _install_command(installation)
    if not os.access(installation.executable, os.X_OK):
        return Fault("stale", f"{installation.executable} is gone", f"Run `{command}`.")
    for path, part in layout.wanted:
        if fault := _fault_in_file(path, part, layout, ledger):
            return fault
    if fix := layout.hooks_blocked():
        return Fault("untrusted", f"{agents.load(installation.agent).title} does not run the hooks", fix)
    return None


def _fault_in_file(path: Path, part: Part, layout: Layout, ledger: Ledger) -> Fault | None:
    """A part is in order if adding it changes nothing, and is missing if removing it changes nothing."""
    command = _install_command(layout.installation)
    try:
        file = ConfigFile(path, layout.data_folder, ledger)
        with_part = file.document()
        part.add(with_part, layout.fill)
        if with_part.text == file.text:
            return None
        without_part = file.document()
        part.remove(without_part, layout.fill)
    except (Unusable, OSError) as error:
        return Fault("unreadable", f"{path}: {error}", f"Correct that file. Then run `{command}`.")
    if without_part.text == file.text:
        return Fault("missing", f"{path} lacks Peer's {part.role}", f"Run `{command}`.")
    difference = "it is out of date"
    if isinstance(part, Entry | Item):
        difference = next(_differences(file.document().get(()), with_part.get(())), difference)
    return Fault("stale", f"{path}: {difference}", f"Run `{command}`.")


def _differences(present: object, wanted: object, name: object = "") -> Iterator[str]:
    if isinstance(present, dict) and isinstance(wanted, dict):
        for key, value in wanted.items():
            yield from _differences(present.get(key), value, key)
    elif isinstance(present, list) and isinstance(wanted, list):
        if len(present) != len(wanted):
            yield f"`{name}` has {len(present)} entries, and should have {len(wanted)}"
        for present_member, wanted_member in zip(present, wanted, strict=False):
            yield from _differences(present_member, wanted_member, name)
    elif present != wanted:
        yield f"`{name}` is {json.dumps(present, default=str)}, and should be {json.dumps(wanted, default=str)}"


def _install_command(installation: Installation) -> str:
    """Return the shell command that makes this installation again."""
    words = ["peer", "install", installation.agent]
    if installation.project:
        words += ["--project", installation.project]
    if Role.GUIDANCE not in installation.roles:
        words.append("--no-guidance" if Role.HOOKS in installation.roles else "--mcp-only")
    variables = [f"{name}={shlex.quote(value)}" for name, value in installation.variables.items()]
    return " ".join([*variables, shlex.join(words)])
