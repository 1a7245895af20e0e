"""The list of all projections."""

from index.projections import activity, assets, broadcasts, clues, items, sessions, verdicts, work

# They see each entry in this order. Verdicts are read from items, so they come after them.
PROJECTIONS = [module.PROJECTION for module in (activity, assets, broadcasts, clues, items, sessions, verdicts, work)]

# The kinds that search finds besides sessions and broadcasts, each with its weight.
SEARCHABLE = {kind: weight for projection in PROJECTIONS for kind, weight in projection.searchable.items()}
