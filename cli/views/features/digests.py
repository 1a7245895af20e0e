"""How the results of `peer expand` and `peer router` are printed."""

from collections.abc import Iterator

from cli.output import Line, Styled, bold, counted, dim, table, view
from peer.features.digests.operations import Expansion, Replayed, Savings, Tuning
from peer.features.digests.service import Digested
from peer.features.digests.tallies import Tally


@view
def expansion(result: Expansion) -> Iterator[Line]:
    yield result.text.removesuffix("\n")


@view
def digested(result: Digested) -> Iterator[Line]:
    yield result.text.removesuffix("\n")


def _share(tally: Tally) -> str:
    return f"{tally.saved_tokens / max(tally.raw_tokens, 1):.0%}"


def _saved(tally: Tally) -> Styled:
    return bold(f"{tally.saved_tokens:,} of {tally.raw_tokens:,} tokens ({_share(tally)})")


def _table(result: Savings, *, expansions: bool) -> Iterator[Line]:
    heads = ["", "calls", "digests", "tokens", "shown"]
    if expansions:
        heads += ["expanded", "at a cost of"]
    heads.append("saved")
    rows = []
    for row in result.rows:
        numbers = [row.calls, row.digests, row.raw_tokens, row.shown_tokens]
        if expansions:
            numbers += [row.expanded, row.expanded_tokens]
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
        [
            bold(proposal.name),
            f"{proposal.depth} → {proposal.proposed}",
            dim(f"{proposal.expanded} of {proposal.digests} expanded"),
        ]
        for proposal in result.proposals
    )
    if not result.proposals:
        yield "The last 30 days give no reason to change a depth."
    else:
        yield "Written to the settings." if result.applied else "Apply with `peer router tune --apply`."
