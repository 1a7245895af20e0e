"""How a thing is really run: the invocations that have worked, and where."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from crdt.keys import DeviceId
from crdt.sessions import PROMPT
from index.answers import shell
from index.answers.fixes import BOOKKEEPING
from index.answers.names import Kind
from index.answers.records import JOINED, LISTED, Records, listed
from index.answers.runs import Outcome, Run
from index.answers.walking import At, steps_of
from index.passages import located
from index.search import engine
from index.search.request import Request
from index.sources import Source
from index.words import STOP_WORDS, stems

MAX_WORDS, CANDIDATES, PER_FAMILY, PROMPTS = 12, 40, 2, 3
HALF_LIFE = 60 * 86_400_000
ASKING = STOP_WORDS | {"run", "running", "use", "command"}


@dataclass
class Usage:
    name: int
    worked: int = 0
    failed: int = 0
    machines: Counter[DeviceId] = field(default_factory=Counter)  # where it worked
    time: int = -1
    source_id: int = 0
    at: tuple[int, int] = 0, 0  # its latest run that worked


@dataclass
class Recipe:
    command: str
    folder: str
    event: int
    time: int
    source: Source
    usage: Usage


def _parts(what: str) -> list[str]:
    """Return what to look for in a command: each word's stem, or all of a word such as `--force` or `test:ci`."""
    words = [word.strip("?!,'\"`") or word for word in what.lower().split()[: 4 * MAX_WORDS]]
    telling = [word for word in words if word not in ASKING] or words
    parts = (
        (stems(word) or [word])[0].removesuffix("i") if word.isalpha() and len(word) > 4 else word for word in telling
    )
    return list(dict.fromkeys(part if part in word else word for part, word in zip(parts, telling, strict=True)))[
        :MAX_WORDS
    ]


def _most_run(records: Records, names: Iterable[int] | None) -> dict[int, int]:
    condition, values = records.condition
    chosen = Kind.INVOCATION.holds("name") if names is None else f"name IN {LISTED}"
    query = f"""SELECT name, count(*) FROM work INDEXED BY work_by_name WHERE {chosen} AND state = {Outcome.WORKED:d}
                AND +arrival IN (SELECT arrival FROM chunks WHERE source IN (SELECT id FROM sources WHERE {condition}))
                GROUP BY name ORDER BY 2 DESC, name LIMIT {10 * CANDIDATES}"""
    return dict(records.db.execute(query, values if names is None else (listed(names), *values)))


def _usages(records: Records, names: Iterable[int]) -> list[Usage]:
    condition, values = records.condition
    query = f"""SELECT name, state, author, count(DISTINCT event), max(time), source, arrival, number FROM {JOINED}
                WHERE name IN {LISTED} AND state != {Outcome.UNKNOWN:d} AND {condition} GROUP BY name, state, author"""
    found: dict[int, Usage] = {}
    for name, state, author, count, time, source, arrival, number in records.db.execute(
        query, (listed(names), *values)
    ):
        usage = found.setdefault(name, Usage(name))
        if state == Outcome.FAILED:
            usage.failed += count
            continue
        usage.worked += count
        usage.machines[author] += count
        if time > usage.time:
            usage.time, usage.source_id, usage.at = time, source, (arrival, number)
    return [usage for usage in found.values() if usage.worked]


def _recipe(records: Records, usage: Usage) -> Recipe | None:
    if event := records.walk.event(At(*usage.at)):
        script = shell.parse(event.text)
        for invocation in script.invocations:
            if Kind.INVOCATION.number(invocation.key) == usage.name:
                source = records.source(usage.source_id)
                return Recipe(invocation.text, script.folder, event.id, event.time or source.ended, source, usage)
    return None


def _recipes(records: Records, counts: dict[int, int], parts: list[str], limit: int) -> list[Recipe]:
    """Rank by how often and how lately each worked. A word counts more in `make test` than in a file's name."""
    keys = records.keys(counts)
    families = {name: shell.family_of(key) for name, key in keys.items()}

    def fit(name: int) -> float:
        inside = sum(part in families[name].lower() for part in parts)
        return math.log(1 + counts[name]) * (1 + 2 * inside) / (1 + len(keys[name]) / 100)

    shown: Counter[str] = Counter()
    chosen = []
    for name in sorted(counts, key=fit, reverse=True):
        shown[families[name]] += 1
        if shown[families[name]] <= limit and (parts or not families[name].startswith(BOOKKEEPING)):
            chosen.append(name)
    usages = _usages(records, chosen[: max(2 * limit, CANDIDATES // 2)])
    latest = max((usage.time for usage in usages), default=0)
    usages.sort(key=lambda usage: -fit(usage.name) * (1 + 2 * 0.5 ** ((latest - usage.time) / HALF_LIFE)))
    shown.clear()
    repeats = {}
    for usage in usages:
        shown[families[usage.name]] += 1
        repeats[usage.name] = shown[families[usage.name]] > (PER_FAMILY if parts else 1)
    usages.sort(key=lambda usage: repeats[usage.name])
    return list(filter(None, (_recipe(records, usage) for usage in usages[:limit])))


def _run_when_asked(records: Records, what: str, now: int) -> set[int]:
    """Return what was run in the turns that asked for this, since `deploy` may be spelt `./ship.sh`."""
    hits = engine.search(records.index, Request(what, now, records.scope, [PROMPT], PROMPTS, rerank=False)).hits
    turns = (records.walk.turn(At(*located(hit.at))) for hit in hits if hit.tier in ("exact", "forms"))
    runs = ([step for step in steps_of(turn) if isinstance(step, Run) and step.keys] for turn in turns)
    return {Kind.INVOCATION.number(key) for turn in runs if len(turn) <= 4 for run in turn for key in run.keys}


def recipes_for(records: Records, what: str, now: int, limit: int) -> tuple[list[Recipe], str]:
    """Return invocations, and how they were found: by `all` the words, by a `request` with them, or by `some`."""
    parts = _parts(what)
    if counts := _most_run(records, records.names(Kind.INVOCATION, parts)):
        return _recipes(records, counts, parts, limit), "all"
    words = " ".join(word for word in what.replace("?", " ").split() if word.lower() not in ASKING)
    if words and (counts := _most_run(records, _run_when_asked(records, words, now))):
        return _recipes(records, counts, parts, limit), "request"
    # A word alone is believed only where it names the program or its subcommand.
    named = (records.names(Kind.INVOCATION, [part]).items() for part in parts[:4] if len(part) > 2 and len(parts) > 1)
    names = [
        name
        for found in named
        for name, key in found
        if any(part in key[:24] and part in shell.family_of(key) for part in parts)
    ]
    counts = _most_run(records, names)
    return _recipes(records, counts, parts, limit), "some" if counts else "none"


def usual_recipes(records: Records, limit: int) -> list[Recipe]:
    counts = {name: count for name, count in _most_run(records, None).items() if count > 1}
    return _recipes(records, counts, [], limit)
