"""The lines of `peer doctor` about mailboxes."""

from peer.runtime.call import Call
from peer.runtime.doctor_checks import Finding, check
from peer.runtime.times import local_time
from peer.sync.mailbox.service import Mailboxes


@check("Machines")
async def mailboxes(call: Call) -> list[Finding]:
    service = call.machine.service(Mailboxes)
    findings = []
    for address in service.addresses():
        status = service.status(address)
        last = local_time(status.time) if status.time else None
        if status.error:
            fix = status.hint or "Run `peer mailbox sync`."
            findings.append(Finding(address.location, "failing", status.error, fix, last))
        else:
            findings.append(Finding(address.location, "working", last=last))
    return findings
