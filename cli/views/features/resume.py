"""What `peer resume` and `peer handoff` print before they start the agent."""

from collections.abc import Iterator

from cli.output import Line, bold, dotted, one_line, view, warning
from peer import agents
from peer.features.resume.launching import Launch

HOW = {"reopened": "Its own session in", "copied": "As a new session of", "briefed": "As a brief for"}


@view
def launch(result: Launch) -> Iterator[Line]:
    yield [bold(one_line(result.title, 70)), "  ", dotted(result.origin, result.id)]
    yield f"{HOW[result.how]} {agents.load(result.agent).title}, in {result.cwd}"
    yield from map(warning, result.notes)
