"""How a thing is really run: the invocations that have worked, and where."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

from crdt.keys import DeviceId
from crdt.sessions import PROMPT, Event
from index.answers import shell
from index.answers.fixes import BOOKKEEPING
from index.answers.names import Kind
from index.answers.records import JOINED, LISTED, Records, listed
from index.answers.runs import Outcome, Run
from index.answers.walking import At, steps_of
from index.sources import Source
from index.words import STOP_WORDS, stems

MAX_WORDS, CANDIDATES, PER_FAMILY, PROMPTS = 12, 100, 2, 3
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


def _root(word: str) -> str:
    """Return a word without its ending; but all of one such as `--force` or `test:ci`."""
    stem = "".join(stems(word)).removesuffix("i") if word.isalpha() and len(word) > 4 else word
    return stem if stem and stem in word else word


def _telling(what: str) -> list[str]:
    words = [word.strip("?!,'\"`") or word for word in what.lower().split()[: 4 * MAX_WORDS]]
    return list(dict.fromkeys([word for word in words if word not in ASKING] or words))[:MAX_WORDS]


def _most_run(records: Records, names: Iterable[int]) -> dict[int, int]:
    condition, values = records.condition
    visible = f"AND +arrival IN (SELECT arrival FROM chunks WHERE source IN (SELECT id FROM sources WHERE {condition}))"
    query = f"""SELECT name, count(*) FROM work INDEXED BY work_by_name
                WHERE name IN {LISTED} AND state = {Outcome.WORKED:d} {"" if condition == "1" else visible}
                GROUP BY name ORDER BY 2 DESC, name LIMIT {CANDIDATES}"""
    return dict(records.db.execute(query, (listed(names), *values)))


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


def _invocation_at(records: Records, at: At, name: int) -> tuple[Event, shell.Script, shell.Invocation] | None:
    if event := records.walk.event(at):
        script = shell.parse(event.text)
        for invocation in script.invocations:
            if Kind.INVOCATION.number(invocation.key) == name:
                return event, script, invocation
    return None


def _recipe(records: Records, usage: Usage) -> Recipe | None:
    if not (found := _invocation_at(records, At(*usage.at), usage.name)):
        return None
    (event, script, invocation), source = found, records.source(usage.source_id)
    return Recipe(invocation.text, script.folder, event.id, event.time or source.ended, source, usage)


def _recipes(records: Records, counts: dict[int, int], parts: list[str], limit: int) -> list[Recipe]:
    """Rank by how often and how lately each worked. A word counts more in `make test` than in a file's name."""
    keys = records.keys(counts)
    families = {name: shell.family_of(key) for name, key in keys.items()}

    def fit(name: int) -> float:
        inside = sum(part in families[name].lower() for part in parts)
        return math.log(1 + counts[name]) * (1 + 2 * inside) / (1 + len(keys[name]) / 100)

    def varied(names: list[int]) -> list[int]:
        """Put back all but the first few of each family."""
        seen: Counter[str] = Counter()
        places = {}
        for name in names:
            places[name] = seen[families[name]] // PER_FAMILY
            seen[families[name]] += 1
        return sorted(names, key=places.__getitem__)

    usages = {one.name: one for one in _usages(records, varied(sorted(counts, key=fit, reverse=True))[: 2 * limit])}
    latest = max((usage.time for usage in usages.values()), default=0)
    ranked = sorted(usages, key=lambda name: -fit(name) * (1 + 2 * 0.5 ** ((latest - usages[name].time) / HALF_LIFE)))
    return list(filter(None, (_recipe(records, usages[name]) for name in varied(ranked)[:limit])))


def _run_when_asked(records: Records, what: str) -> set[int]:
    """Return what was run in the turns that asked for this, since `deploy` may be spelt `./ship.sh`."""
    turns = (records.walk.turn(at) for _, at in records.passages(what, [PROMPT], PROMPTS))
    runs = ([step for step in steps_of(turn) if isinstance(step, Run) and step.keys] for turn in turns)
    return {Kind.INVOCATION.number(key) for turn in runs if len(turn) <= 4 for run in turn for key in run.keys}


def recipes_for(records: Records, what: str, limit: int) -> tuple[list[Recipe], str]:
    """Return invocations, and how they were found: by `all` the words, by a `request` with them, or by `some`."""
    words = _telling(what)
    parts = list(map(_root, words))
    if counts := _most_run(records, records.names(Kind.INVOCATION, parts)):
        return _recipes(records, counts, parts, limit), "all"
    if counts := _most_run(records, _run_when_asked(records, " ".join(words))):
        return _recipes(records, counts, parts, limit), "request"
    # A word alone is believed only where it names the program or its subcommand.
    names = set()
    for part in (part for part in parts[:4] if len(part) > 2 and len(parts) > 1):
        starting = islice(records.names(Kind.INVOCATION, [part]).items(), 10 * CANDIDATES)
        names |= {name for name, key in starting if part in key[:32] and part in shell.family_of(key)}
    counts = _most_run(records, names)
    return _recipes(records, counts, parts, limit), "some" if counts else "none"


def usual_commands(records: Records, sessions: Iterable[Source], limit: int) -> list[str]:
    """Return what has worked most often in some sessions, one of each family."""
    traces = records.traces_in((source.id for source in sessions), Kind.INVOCATION)
    worked = [trace for trace in reversed(traces) if trace.state == Outcome.WORKED]
    latest, usual = {trace.name: trace.at for trace in worked}, dict[str, str]()
    for name, count in Counter(trace.name for trace in worked).most_common(3 * limit):
        if count > 1 and (found := _invocation_at(records, latest[name], name)):
            usual.setdefault(found[2].family, found[2].text)
    return [text for family, text in usual.items() if not family.startswith(BOOKKEEPING)][:limit]
