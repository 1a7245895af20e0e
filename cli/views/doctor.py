from collections.abc import Iterator

from cli.output import Line, accent, ago, bad, bold, counted, dim, good, one_line, view
from peer.doctor.operations import Diagnosis


@view
def diagnosis(result: Diagnosis) -> Iterator[Line]:
    findings = [finding for section in result.sections for finding in section.findings]
    subjects = max(len(one_line(finding.subject, 32)) for finding in findings) + 2
    states = max(len(finding.state) for finding in findings) + 2
    for section in result.sections:
        yield bold(section.heading)
        for finding in section.findings:
            facts = one_line(finding.detail, 400), f"last {ago(finding.last)}" if finding.last else ""
            detail = " · ".join(filter(None, facts))
            state = (bad if finding.fix else good)(finding.state.ljust(states if detail else 0))
            yield "  ", one_line(finding.subject, 32).ljust(subjects), state, dim(detail)
            if finding.fix:
                yield " " * (subjects + 2), accent(finding.fix)
    yield ""
    yield f"{counted(result.problems, 'problem')} found." if result.problems else "No problem found."
