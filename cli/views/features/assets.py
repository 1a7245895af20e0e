"""How assets are printed."""

from collections.abc import Iterator, Sequence

from cli.output import Line, Span, accent, ago, bold, counted, dim, dotted, indented, one_line, table, view, warning
from index.core.formatting import byte_size
from peer.features.assets.catalogue import AssetInfo
from peer.features.assets.operations import AssetList, SavedAsset
from peer.features.messaging.task_state import agent_on_machine

STATES = {"arriving": "not all here yet", "erased": "bytes erased"}


def _attached_to(asset: AssetInfo) -> str:
    return asset.project or f"workspace {asset.workspace}"


def _redactions(count: int) -> Iterator[Line]:
    if count:
        yield warning(f"  It differs from the original: markers stand for {counted(count, 'secret')}.")


@view
def asset(result: AssetInfo) -> Iterator[Line]:
    facts = dotted(byte_size(result.size), _attached_to(result), result.agent, result.machine, ago(result.time))
    yield accent(result.id), "  ", bold(one_line(result.name, 200)), "  ", facts
    if result.repeated:
        yield "  It was attached already."
    if result.state in STATES:
        yield warning(f"  {STATES[result.state].capitalize()}.")
    yield from _redactions(result.redacted)
    yield "  ", dotted(result.remark or f"{counted(result.characters, 'character')} searchable", result.media_type)
    yield dim(f"  SHA-256 {result.sha256}")
    for use in result.processed:
        yield "  ", dotted(f"processed by {agent_on_machine(use.agent, use.machine)}", ago(use.time))
        if use.note:
            yield indented(use.note, "    ")


@view
def assets(result: AssetList) -> Iterator[Line]:
    def row(info: AssetInfo) -> Sequence[Span]:
        agents = ", ".join(dict.fromkeys(use.agent or "someone" for use in info.processed))
        facts = dotted(_attached_to(info), ago(info.time), STATES.get(info.state), agents and f"processed by {agents}")
        return accent(info.id), bold(one_line(info.name, 60)), byte_size(info.size), facts

    yield from table(map(row, result.assets))
    if not result.assets:
        yield dim("No assets. `peer asset add FILE` attaches one.")
    elif result.total > len(result.assets):
        yield dim(f"{len(result.assets)} of {result.total:,}: raise --limit for more.")


@view
def saved(result: SavedAsset) -> Iterator[Line]:
    yield f"Saved {byte_size(result.size)} as {result.path}"
    if result.renamed:
        yield "  Programs may act on a file with its own name. To choose a name, give `peer asset get` a file's path."
    yield from _redactions(result.redacted)
    if result.masked:
        yield warning("  A secret in it has been forgotten, and is masked.")
