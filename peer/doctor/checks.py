import asyncio
import shutil

from peer import VERSION, home
from peer.api.call import Call
from peer.doctor.findings import Finding, check
from peer.features import load_all
from peer.indexing.service import Indexing
from peer.settings import sections
from peer.upkeep import autostart

LITTLE_SPACE = 200 << 20


@check("This machine")
async def background_peer(call: Call) -> list[Finding]:
    machine = call.machine
    diagnostics = f"See {machine.folder / home.DIAGNOSTICS}."
    if machine.writable:
        findings = [Finding("background peer", "running", f"version {VERSION}, in {machine.folder}")]
    else:
        findings = [Finding("background peer", "unreachable", fix="Run `peer start` outside any sandbox to see why.")]
    if (free := shutil.disk_usage(machine.folder).free) < LITTLE_SPACE:
        findings.append(Finding("disk", "nearly full", f"{free >> 20} MB free", "Free some space."))
    return findings + [Finding(name, "failing", problem, diagnostics) for name, problem in machine.problems.items()]


@check("This machine")
async def service(call: Call) -> list[Finding]:
    state = await asyncio.to_thread(autostart.state)
    if not state.installed:
        return [Finding("service", "none", "the background peer starts with the first command or hook")]
    return [Finding("service", "running" if state.running else "installed", state.path)]


@check("This machine")
async def settings(call: Call) -> list[Finding]:
    load_all("service", "operations")
    for section in sections().values():
        call.machine.settings(section)
    return [Finding("settings", "valid", str(path))] if (path := call.machine.settings.path).exists() else []


@check("This machine")
async def index(call: Call) -> list[Finding]:
    indexing = call.machine.service(Indexing)
    sessions, skipped = await indexing.read(lambda index: (index.session_count(), index.skipped_count()))
    if skipped:
        fix = "Run `peer update`, since a newer Peer may have written them, and then `peer verify`."
        return [Finding("index", "incomplete", f"entries that cannot be read: {skipped:,}", fix)]
    return [Finding("index", "ready", f"sessions: {sessions:,}")]
