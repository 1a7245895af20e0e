"""Whether each agent's wiring is in place and alive."""

import asyncio
import json
import os
import shlex
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from msgspec import field

from peer import agents
from peer.agents.wiring import Entry, Item, Part, Role
from peer.agents.wiring.documents import Unusable
from peer.api.call import Call
from peer.doctor.findings import Finding, check
from peer.hooks.service import Hooks, HookSettings
from peer.install.files import ConfigFile
from peer.install.installer import Installer
from peer.install.layout import Layout
from peer.install.ledger import Installation, Ledger
from peer.times import moment


class Integration(Finding):
    hooks: dict[str, datetime | None] = field(default_factory=dict)  # when each last ran


@check("Agents")
async def integrations(call: Call) -> list[Finding]:
    installer = Installer(call.machine.folder, call.environment)
    ledger, hooks = installer.ledger, call.machine.service(Hooks)
    findings: list[Finding] = []
    for installation in ledger.installations:
        layout = Layout(installation, call.machine.folder)
        findings.append(await asyncio.to_thread(_examined, layout, ledger, hooks.last_runs(installation.agent)))
    wired = {installation.agent for installation in ledger.installations}
    for name in await asyncio.to_thread(installer.found):
        if name in ledger.disabled:
            findings.append(Finding(name, "disabled"))
        elif name not in wired:
            findings.append(Finding(name, "missing", fix=f"Run `peer install {name}`, or `peer disable {name}`."))
    if not call.machine.settings(HookSettings).inject:
        findings.append(Finding("automatic recall", "off", "`inject` in the settings' [hooks]"))
    return findings


def _examined(layout: Layout, ledger: Ledger, runs: dict[str, int]) -> Integration:
    installation, wiring = layout.installation, layout.wiring
    hooked = Role.HOOKS in installation.roles and wiring.dialect
    state, detail, fix = "wired", ", ".join(dict.fromkeys(part.role for _, part in layout.wanted)), ""
    repair = f"Run `{_command(installation)}`."
    if not os.access(installation.executable, os.X_OK):
        state, detail, fix = "stale", f"{installation.executable} is gone", repair
    elif fault := next(filter(None, (_fault(path, part, layout, ledger) for path, part in layout.wanted)), None):
        state, detail = fault
        fix = f"Correct that file. Then run `{_command(installation)}`." if state == "unreadable" else repair
    elif fix := layout.held_back():
        state, detail = "untrusted", f"{agents.load(installation.agent).title} does not run the hooks"
    elif hooked:
        detail += " · hooks that have run: " + ", ".join(runs) if runs else " · no hook has run yet"
    events = [*(hooked.events if hooked and not runs else ()), *runs]
    return Integration(
        subject=installation.agent + (f" in {Path(installation.project).name}" if installation.project else ""),
        state=state,
        detail=detail,
        fix=fix,
        last=moment(max(runs.values())) if runs else None,
        hooks={event: moment(runs[event]) if event in runs else None for event in events},
    )


def _fault(path: Path, part: Part, layout: Layout, ledger: Ledger) -> tuple[str, str] | None:
    try:
        file = ConfigFile(path, layout.data_folder, ledger)
        repaired, emptied = file.document(), file.document()
        part.add(repaired, layout.fill)
        if repaired.text == file.text:
            return None
        part.remove(emptied, layout.fill)
    except (Unusable, OSError) as error:
        return "unreadable", f"{path}: {error}"
    if emptied.text == file.text:
        return "missing", f"{path} lacks Peer's {part.role}"
    differences = _differences(file.document().get(()), repaired.get(())) if isinstance(part, Entry | Item) else ()
    return "stale", f"{path}: {next(iter(differences), 'it is out of date')}"


def _differences(present: object, wanted: object, name: object = "") -> Iterator[str]:
    if isinstance(present, dict) and isinstance(wanted, dict):
        for key, value in wanted.items():
            yield from _differences(present.get(key), value, key)
    elif isinstance(present, list) and isinstance(wanted, list):
        if len(present) != len(wanted):
            yield f"`{name}` has {len(present)} entries, and should have {len(wanted)}"
        for one, other in zip(present, wanted, strict=False):
            yield from _differences(one, other, name)
    elif present != wanted:
        yield f"`{name}` is {json.dumps(present, default=str)}, and should be {json.dumps(wanted, default=str)}"


def _command(installation: Installation) -> str:
    words = ["peer", "install", installation.agent]
    if installation.project:
        words += ["--project", installation.project]
    if Role.GUIDANCE not in installation.roles:
        words.append("--no-guidance" if Role.HOOKS in installation.roles else "--mcp-only")
    return " ".join(
        [*(f"{name}={shlex.quote(value)}" for name, value in installation.variables.items()), shlex.join(words)]
    )
