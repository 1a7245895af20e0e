"""How the results of `peer devices`, `peer revoke` and `peer leave` are printed."""

from collections.abc import Iterator

from cli.output import Line, accent, bold, dim, dotted, table, view, warning
from cli.views.features.forgetting import untold_lines
from index.core.ids import ID_LENGTH
from peer.features.devices.operations import Device, Devices, Left, Revoked


def _facts(device: Device) -> list[str]:
    facts = []
    if device.this:
        facts.append("this machine")
    if device.revoked:
        facts.append("revoked")
    facts.append(", ".join(device.spaces))
    if device.succeeded_by:
        facts.append(f"later key {', '.join(device.succeeded_by)}")
    return facts


@view
def devices(result: Devices) -> Iterator[Line]:
    yield from table(
        [bold(device.name), dim(device.device[:ID_LENGTH]), dotted(*_facts(device))] for device in result.devices
    )
    if len(result.devices) == 1:
        yield dim("Add another with `peer pair` or `peer sync HOST`.")


@view
def revoked(result: Revoked) -> Iterator[Line]:
    yield f"Revoked {result.name} from {', '.join(result.spaces)}. Nothing new is sent or sealed to it."
    if len(result.keys) > 1:
        yield dim(f"That covers {len(result.keys)} keys: {', '.join(key[:ID_LENGTH] for key in result.keys)}.")
    yield "What it already holds cannot be taken back: change any secret that it may have seen."
    if result.still_in:
        yield warning(f"It is still in {', '.join(result.still_in)}. Ask an admin there to revoke it.")
    if result.admitted:
        yield warning("It let in these machines, which are still members. Revoke any that you do not trust:")
        rows = (
            [bold(machine.name), dim(", ".join(machine.spaces)), accent(f"peer revoke {machine.device[:ID_LENGTH]}")]
            for machine in result.admitted
        )
        yield from table(rows, "  ")
    yield from untold_lines(result.untold)


@view
def left(result: Left) -> Iterator[Line]:
    yield f"This machine keeps its memory, under the new id {result.device[:ID_LENGTH]}."
    if result.left:
        yield f"It no longer syncs with {', '.join(result.left)}. Run `peer revoke` there, or pair again."
