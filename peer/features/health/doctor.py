"""Runs the checks that all packages declare with `@check`, and sorts their findings under headings."""

import asyncio
import logging
from collections.abc import Collection

from crdt.errors import PeerError, as_damage
from peer.features.health.results import Diagnosis, DiagnosisSection
from peer.memory.state import DIAGNOSTICS
from peer.runtime.call import Call
from peer.runtime.doctor_checks import Check, Finding, checks

logger = logging.getLogger(__name__)

FIRST_HEADINGS = "This machine", "Agents", "Capture", "Machines"
CHECK_SECONDS = 20


async def diagnose(call: Call, skipped: Collection[Check]) -> Diagnosis:
    """Run the checks side by side. A check that fails or hangs becomes a finding itself."""
    chosen = [(heading, check) for heading, check in checks() if check not in skipped]
    results = await asyncio.gather(*(_findings_of(check, call) for _, check in chosen))
    by_heading: dict[str, list[Finding]] = {heading: [] for heading in FIRST_HEADINGS}
    for (heading, _), findings in zip(chosen, results, strict=True):
        by_heading.setdefault(heading, []).extend(findings)
    problems = [finding for findings in results for finding in findings if finding.fix]
    sections = [DiagnosisSection(heading, findings) for heading, findings in by_heading.items() if findings]
    return Diagnosis(len(problems), sections)


def diagnostics_hint(call: Call) -> str:
    return f"See {DIAGNOSTICS.path(call.machine)}."


async def _findings_of(check: Check, call: Call) -> list[Finding]:
    name = check.__name__.replace("_", " ")
    try:
        async with asyncio.timeout(CHECK_SECONDS):
            return list(await check(call))
    except PeerError as error:
        return [Finding(name, "failed", str(error), error.hint or diagnostics_hint(call))]
    except Exception as error:
        if damage := as_damage(error):
            return [Finding(name, "failed", str(damage), damage.hint)]
        logger.exception("The check of %s failed", name)
        return [Finding(name, "not checked", repr(error), diagnostics_hint(call))]
