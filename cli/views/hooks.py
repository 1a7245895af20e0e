from collections.abc import Iterator

from cli.output import Line, accent, ago, bold, counted, dotted, indented, view
from peer.hooks.operations import Injections


@view
def injections(result: Injections) -> Iterator[Line]:
    for one in result.injections:
        yield bold(one.when), "  ", dotted(one.agent, one.session[:13], ago(one.time), counted(one.tokens, "token"))
        for why in one.reasons:
            yield "  ", accent(why.reason), "  ", dotted(why.id, counted(why.bytes, "byte"))
        yield indented(one.text, "    ")
        yield ""
    if result.total:
        yield f"{counted(result.total, 'injection')}, about {counted(result.tokens, 'token')} in all."
    else:
        yield "Nothing was injected."
    if not result.on:
        yield "Automatic recall is off. `peer config set hooks.inject true` turns it on."
