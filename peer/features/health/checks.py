"""The lines of `peer doctor` about this machine itself. A function's name is shown if its check fails."""

import asyncio
import shutil

from peer import VERSION
from peer.features.health.doctor import diagnostics_hint
from peer.features.setup import autostart
from peer.memory.integrity.recovery import unresolved
from peer.memory.view import Memory
from peer.runtime.call import Call
from peer.runtime.doctor_checks import Finding, check
from peer.runtime.settings import sections

LOW_DISK_BYTES = 200 << 20


@check("This machine")
async def background_peer(call: Call) -> list[Finding]:
    machine = call.machine
    if machine.writable:
        findings = [Finding("background peer", "running", f"version {VERSION}, in {machine.folder}")]
    else:
        findings = [Finding("background peer", "unreachable", fix="Run `peer start` outside any sandbox to see why.")]
    free = shutil.disk_usage(machine.folder).free
    if free < LOW_DISK_BYTES:
        findings.append(Finding("disk", "nearly full", f"{free >> 20} MB free", "Free some space."))
    for name, problem in machine.problems.items():
        findings.append(Finding(name, "failing", problem, diagnostics_hint(call)))
    return findings


@check("This machine")
async def service(call: Call) -> list[Finding]:
    state = await asyncio.to_thread(autostart.state)
    if not state.installed:
        return [Finding("service", "none", "the background peer starts with the first command or hook")]
    if lacking := await asyncio.to_thread(autostart.lacking_variables, call.environment):
        return [Finding("service", "stale", f"it runs without {', '.join(lacking)}", "Run `peer service install`.")]
    return [Finding("service", "running" if state.running else "installed", state.path)]


@check("This machine")
async def settings(call: Call) -> list[Finding]:
    for section in sections().values():
        call.machine.settings(section)  # raises if the section has a mistake
    path = call.machine.settings.path
    return [Finding("settings", "valid", str(path))] if path.exists() else []


@check("This machine")
async def log(call: Call) -> list[Finding]:
    missing, are_rules_lost = unresolved(call.machine)
    if are_rules_lost:
        return [Finding("log", "incomplete", "a rule may be lost, so all that is new stays here", "Run `peer verify`.")]
    if missing:
        return [Finding("log", "incomplete", f"entries lost to damage: {missing:,}", "Run `peer verify`.")]
    return []


@check("This machine")
async def index(call: Call) -> list[Finding]:
    memory = Memory(call)
    await memory.view()  # waits while the index is built after an upgrade
    sessions, skipped = await memory.counts()
    if skipped:
        fix = "Run `peer update`, since a newer Peer may have written them, and then `peer verify`."
        return [Finding("index", "incomplete", f"entries that cannot be read: {skipped:,}", fix)]
    return [Finding("index", "ready", f"sessions: {sessions:,}")]
