from collections.abc import Iterator

from cli.output import Line, Styled, bold, counted, dim, table, view
from peer.router.operations import Expansion, Replayed, Savings, Tuning
from peer.router.service import Routed
from peer.router.tallies import Tally


@view
def expansion(result: Expansion) -> Iterator[Line]:
    yield result.text.removesuffix("\n")


@view
def routed(result: Routed) -> Iterator[Line]:
    yield result.text.removesuffix("\n")


def _share(tally: Tally) -> str:
    return f"{tally.saved_tokens / max(tally.raw_tokens, 1):.0%}"


def _saved(tally: Tally) -> Styled:
    return bold(f"{tally.saved_tokens:,} of {tally.raw_tokens:,} tokens ({_share(tally)})")


def _table(result: Savings, *, expansions: bool) -> Iterator[Line]:
    heads = ["", "calls", "digests", "tokens", "shown", *["expanded", "at a cost of"] * expansions, "saved"]
    rows = []
    for row in result.rows:
        numbers = [row.calls, row.digests, row.raw_tokens, row.shown_tokens]
        numbers += [row.expanded, row.expanded_tokens] * expansions
        rows.append([row.name, *(f"{number:,}" for number in numbers), _share(row)])
    yield from table([[dim(head) for head in heads], *rows])


@view
def savings(result: Savings) -> Iterator[Line]:
    if not result.rows:
        yield "Nothing was routed yet. Try `peer run -- git log`, or `peer router report` for what it would save."
        return
    yield "Saved ", _saved(result.total), f" in {counted(result.total.calls, 'call')}."
    yield from _table(result, expansions=True)


@view
def replayed(result: Replayed) -> Iterator[Line]:
    if not result.rows:
        yield "These sessions hold no tool output."
        return
    yield "Digests would have saved ", _saved(result.total), f" in {counted(result.sessions, 'session')}."
    yield from _table(result, expansions=False)
    yield dim("That is before any expanding. File reads are left out, since the memory does not hold their text.")


@view
def tuning(result: Tuning) -> Iterator[Line]:
    yield from table(
        [bold(one.name), f"{one.depth} → {one.proposed}", dim(f"{one.expanded} of {one.digests} expanded")]
        for one in result.proposals
    )
    if not result.proposals:
        yield "The last 30 days give no reason to change a depth."
    else:
        yield "Written to the settings." if result.applied else "Apply with `peer router tune --apply`."
