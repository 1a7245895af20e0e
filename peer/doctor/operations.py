import asyncio
import logging
from typing import Annotated

from msgspec import Struct

from crdt.errors import PeerError
from peer import home
from peer.api.call import Call
from peer.api.operation import Access, Group, described, operation
from peer.doctor.findings import Check, Finding, checks

logger = logging.getLogger(__name__)

FIRST = "This machine", "Agents", "Capture", "Machines"
CHECK_SECONDS = 20


class Heading(Struct):
    heading: str
    findings: list[Finding]


class Diagnosis(Struct):
    problems: int
    sections: list[Heading]

    @property
    def exit_code(self) -> int:
        return int(bool(self.problems))


@operation("doctor", Group.UPKEEP, Access.READ)
async def doctor(
    call: Call, *, no_service: Annotated[bool, described("leave the service manager alone")] = False
) -> Diagnosis:
    """Check agents, capture and other machines, and say how to fix each problem. Exits 1 if there is one."""
    from peer.doctor.checks import service

    sections: dict[str, list[Finding]] = {heading: [] for heading in FIRST}
    chosen = [(heading, function) for heading, function in checks() if not (no_service and function is service)]
    results = await asyncio.gather(*(_run(function, call) for _, function in chosen))
    for (heading, _), findings in zip(chosen, results, strict=True):
        sections.setdefault(heading, []).extend(findings)
    problems = sum(bool(finding.fix) for findings in results for finding in findings)
    return Diagnosis(problems, [Heading(heading, findings) for heading, findings in sections.items() if findings])


async def _run(function: Check, call: Call) -> list[Finding]:
    name, diagnostics = function.__name__.replace("_", " "), f"See {call.machine.folder / home.DIAGNOSTICS}."
    try:
        return list(await asyncio.wait_for(function(call), CHECK_SECONDS))
    except PeerError as error:
        return [Finding(name, "failed", str(error), error.hint or diagnostics)]
    except Exception as error:
        logger.exception("The check of %s failed", name)
        return [Finding(name, "not checked", repr(error), diagnostics)]
