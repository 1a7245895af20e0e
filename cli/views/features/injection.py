"""How `peer audit` is printed."""

from collections.abc import Iterator

from cli.output import Line, accent, ago, bold, counted, dotted, indented, view
from peer.features.injection.operations import Injections


@view
def injections(result: Injections) -> Iterator[Line]:
    for injection in result.injections:
        yield (
            bold(injection.when),
            "  ",
            dotted(injection.agent, injection.session[:13], ago(injection.time), counted(injection.tokens, "token")),
        )
        for reason in injection.reasons:
            yield "  ", accent(reason.reason), "  ", dotted(reason.id, counted(reason.bytes, "byte"))
        yield indented(injection.text, "    ")
        yield ""
    if result.total:
        yield f"{counted(result.total, 'injection')}, about {counted(result.tokens, 'token')} in all."
    else:
        yield "Nothing was injected."
    if not result.on:
        yield "Automatic recall is off. `peer config set hooks.inject true` turns it on."
