from collections.abc import Iterator, Sequence

from cli.output import Line, Span, accent, ago, bold, counted, dim, dotted, indented, one_line, table, view, warning
from index.wording import byte_size
from peer.assets.catalogue import AssetInfo
from peer.assets.operations import AssetList, Saved

STATES = {"arriving": "not all here yet", "erased": "bytes erased"}


def _home(asset: AssetInfo) -> str:
    return asset.project or f"workspace {asset.workspace}"


def _redactions(count: int) -> Iterator[Line]:
    if count:
        yield warning(f"  It differs from the original: markers stand for {counted(count, 'secret')}.")


@view
def asset(result: AssetInfo) -> Iterator[Line]:
    facts = dotted(byte_size(result.size), _home(result), result.agent, result.machine, ago(result.time))
    yield accent(result.id), "  ", bold(one_line(result.name, 200)), "  ", facts
    if result.repeated:
        yield "  It was attached already."
    if result.state in STATES:
        yield warning(f"  {STATES[result.state].capitalize()}.")
    yield from _redactions(result.redacted)
    yield "  ", dotted(result.remark or f"{counted(result.characters, 'character')} searchable", result.media_type)
    yield dim(f"  SHA-256 {result.sha256}")
    for use in result.processed:
        yield "  ", dotted(f"processed by {use.agent or 'someone'} on {use.machine}", ago(use.time))
        yield from [indented(use.note, "    ")] * bool(use.note)


@view
def assets(result: AssetList) -> Iterator[Line]:
    def row(one: AssetInfo) -> Sequence[Span]:
        agents = ", ".join(dict.fromkeys(use.agent or "someone" for use in one.processed))
        facts = dotted(_home(one), ago(one.time), STATES.get(one.state), agents and f"processed by {agents}")
        return accent(one.id), bold(one_line(one.name, 60)), byte_size(one.size), facts

    yield from table(map(row, result.assets))
    if not result.assets:
        yield dim("No assets. `peer asset add FILE` attaches one.")
    elif result.total > len(result.assets):
        yield dim(f"{len(result.assets)} of {result.total:,}: raise --limit for more.")


@view
def saved(result: Saved) -> Iterator[Line]:
    yield f"Saved {byte_size(result.size)} as {result.path}"
    yield from _redactions(result.redacted)
    if result.masked:
        yield warning("  A secret in it has been forgotten, and is masked.")
