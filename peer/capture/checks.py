from peer.api.call import Call
from peer.capture.operations import StoreReport, sources
from peer.doctor.findings import Finding, check


@check("Capture")
async def stores(call: Call) -> list[Finding]:
    found = await sources(call)
    late = [Finding("capture", "impaired", problem, fix="Correct the cause; it resumes.") for problem in found.problems]
    return late + [_finding(report) for report in found.stores]


def _finding(report: StoreReport) -> Finding:
    counts = {"sessions": report.sessions, "skipped records": sum(report.skipped.values())}
    detail = ", ".join([report.store, *(f"{name}: {count:,}" for name, count in counts.items())])
    if not report.problems:
        return Finding(report.title, "read", detail)
    fix = "`peer sources` names each file and the cause."
    return Finding(report.title, "unreadable", f"{detail}, unreadable files: {len(report.problems):,}", fix=fix)
