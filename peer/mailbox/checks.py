from peer.api.call import Call
from peer.doctor.findings import Finding, check
from peer.mailbox.service import Mailboxes
from peer.times import moment


@check("Machines")
async def mailboxes(call: Call) -> list[Finding]:
    service, findings = call.machine.service(Mailboxes), []
    for address in service.addresses():
        visit = service.last_visit(address)
        state, fix = ("failing", visit.hint or "Run `peer mailbox sync`.") if visit.error else ("working", "")
        findings.append(Finding(address.location, state, visit.error, fix, moment(visit.time) if visit.time else None))
    return findings
