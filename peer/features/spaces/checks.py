"""What `peer doctor` says about spaces: what is held back in doubt, and what was sent against the rules."""

import shlex

from index.core.formatting import counted, listing
from index.core.machines import Machines
from peer.features.spaces.rule_operations import members_of
from peer.memory import sharing
from peer.memory.sharing import Misplaced
from peer.memory.spaces import Spaces
from peer.memory.unrestricted import UnrestrictedMemory
from peer.runtime.call import Call
from peer.runtime.doctor_checks import Finding, check

HEADING = "Spaces"
MAX_NAMED = 5


@check(HEADING)
async def held_back(call: Call) -> list[Finding]:
    spaces = call.machine.service(Spaces)
    if not spaces.policy().is_active:
        return []
    subjects = await UnrestrictedMemory(call).read(sharing.own_subjects)
    by_folder = await spaces.planning(lambda policy, store: sharing.held_in_doubt(policy, store, subjects))
    return [
        Finding(
            folder,
            "kept local",
            f"{counted(count, 'session')}: Peer cannot tell whether a rule or an exclusion applies to this folder",
            f"To let your other machines have it, run `peer space assign {shlex.quote(folder)} personal --history`. "
            f"To keep it here, run `peer space assign {shlex.quote(folder)} local`.",
        )
        for folder, count in sorted(by_folder.items())
    ]


@check(HEADING)
async def sent_against_the_rules(call: Call) -> list[Finding]:
    spaces = call.machine.service(Spaces)
    if not spaces.policy().is_active:
        return []
    misplaced = Misplaced()
    subjects = await UnrestrictedMemory(call).read(sharing.own_subjects)
    await sharing.dry_run(call.machine, sharing.withdrawing(subjects, misplaced))
    machines = Machines.of(call.machine.replica)
    findings = []
    for space, sent in misplaced.by_space.items():
        ids = listing([subject.id for subject in sent], MAX_NAMED)
        amounts = "; ".join(f"{project}: {tally}" for project, tally in sharing.tallies(sent).items())
        holders = listing(members_of(machines, [space])) or "no other member"
        detail = f"all or part of {amounts}. Ids: {ids}. Held by {holders}"
        fix = "Run `peer space withdraw` to erase it there. This machine keeps all of it."
        if space in misplaced.out_of_reach:
            fix = ""
            detail += ". This machine has left the space, so only an admin there can erase it, with `peer forget`"
        findings.append(Finding(spaces.name_of(space), "holds more than the rules allow", detail, fix))
    return findings
