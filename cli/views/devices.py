from collections.abc import Iterator

from cli.output import Line, bold, dim, dotted, table, view, warning
from cli.views.forgetting import untold_lines
from peer.devices.names import ID_LENGTH
from peer.devices.operations import Device, Devices, Left, Revoked


def _facts(device: Device) -> list[str]:
    later = f"later key {', '.join(device.succeeded_by)}" if device.succeeded_by else ""
    return ["this machine" * device.this, "revoked" * device.revoked, ", ".join(device.spaces), later]


@view
def devices(result: Devices) -> Iterator[Line]:
    yield from table([bold(one.name), dim(one.device[:ID_LENGTH]), dotted(*_facts(one))] for one in result.devices)
    if len(result.devices) == 1:
        yield dim("Add another with `peer pair` or `peer sync HOST`.")


@view
def revoked(result: Revoked) -> Iterator[Line]:
    yield f"Revoked {result.name} from {', '.join(result.spaces)}. Nothing new is sent or sealed to it."
    yield "What it already holds cannot be taken back: change any secret that it may have seen."
    if result.still_in:
        yield warning(f"It is still in {', '.join(result.still_in)}. Ask an admin there to revoke it.")
    yield from untold_lines(result.untold)


@view
def left(result: Left) -> Iterator[Line]:
    yield f"This machine keeps its memory, under the new id {result.device[:ID_LENGTH]}."
    if result.left:
        yield f"It no longer syncs with {', '.join(result.left)}. Run `peer revoke` there, or pair again."
