"""Capture's lines in `peer doctor`."""

from peer.capture.operations import StoreReport, sources
from peer.runtime.call import Call
from peer.runtime.doctor_checks import Finding, check


@check("Capture")
async def stores(call: Call) -> list[Finding]:
    result = await sources(call)
    fix = "Correct the cause; it resumes."
    impaired = [Finding("capture", "impaired", problem, fix=fix) for problem in result.problems]
    return impaired + [_finding(report) for report in result.stores]


def _finding(report: StoreReport) -> Finding:
    detail = f"{report.store}, sessions: {report.sessions:,}, skipped records: {sum(report.skipped.values()):,}"
    if not report.problems:
        return Finding(report.title, "read", detail)
    fix = "`peer sources` names each file and the cause."
    return Finding(report.title, "unreadable", f"{detail}, unreadable files: {len(report.problems):,}", fix=fix)
