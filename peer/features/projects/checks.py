"""The lines of `peer doctor` about projects whose checkouts are gone."""

from peer.features.projects.lost_checkouts import merge_offers
from peer.memory.view import Memory
from peer.runtime.call import Call
from peer.runtime.doctor_checks import Finding, check


@check("Projects")
async def lost_checkouts(call: Call) -> list[Finding]:
    offers = await Memory(call).read(lambda view: merge_offers(view.projects))
    # They may really be different projects, so this gives no `fix`, which would count as a problem.
    return [
        Finding(
            offer.name, "may be in parts", f"`{offer.command}` merges {len(offer.projects)} whose checkouts are gone"
        )
        for offer in offers
    ]
