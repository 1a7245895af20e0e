"""How reminders are printed."""

from collections.abc import Iterator

from cli.output import Line, accent, dotted, indented, view
from peer.features.intentions.operations import Intention, Intentions


@view
def intention(result: Intention) -> Iterator[Line]:
    triggers = result.when and f"when {result.when}", result.due and f"due {result.due:%Y-%m-%d %H:%M}"
    yield accent(result.id), "  ", dotted(f"{result.state} intention", result.project or "any project", *triggers)
    yield indented(result.action)


@view
def intentions(result: Intentions) -> Iterator[Line]:
    for listed in result.intentions:
        yield from intention(listed)
    if not result.intentions:
        yield "No intentions. Add one with `peer remember to X when Y`."
