from collections.abc import Iterator

from cli.output import Line, dim, view
from peer.upkeep.autostart import ServiceState


@view
def service(result: ServiceState) -> Iterator[Line]:
    if not result.installed:
        yield "There is no service: Peer starts with the first command. `peer service install` starts it at login."
    else:
        yield f"The {result.manager} service is {'running' if result.running else 'installed, but not running'}."
        yield dim(result.path)
