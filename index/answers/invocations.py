"""Finds how a thing is really run: the invocations that have worked, and on which machines."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from crdt.keys import DeviceId
from crdt.sessions import EDIT, PROMPT, REPLY, Event
from index.answers.records import JOINED, LISTED, Records, listed
from index.answers.topics import Fit, Topic, is_incidental
from index.core.scope import ALWAYS
from index.core.sources import Source
from index.extract import shell
from index.extract.effects import BOOKKEEPING, destroys, probes
from index.extract.event_reader import EventRef, steps_of
from index.extract.names import Kind
from index.extract.runs import Outcome, Run

MAX_CANDIDATES = 100
PER_FAMILY = 2
MAX_PROMPTS = 8
HALF_LIFE_MS = 60 * 86_400_000
MAX_REQUEST = 200  # characters of a prompt that asks for just one thing
MAX_RUNS_ASKED = 4
MAX_REPLIES = 20
MAX_MENTIONED = 2
NAME_WIDTH = 48  # characters at the start of a command line in which its program and subcommands lie
_CODE = re.compile(r"```\w*\n(.*?)```|`([^`\n]+)`", re.S)


@dataclass
class RunHistory:
    """How often one invocation worked and failed, and its latest run that worked."""

    name: int
    worked: int = 0
    failed: int = 0
    machines: Counter[DeviceId] = field(default_factory=Counter)  # where it worked
    time: int = -1
    source_id: int = 0
    at: tuple[int, int] = 0, 0


@dataclass
class Recipe:
    """An invocation as it was last typed, and the folder in which it ran. One that was only mentioned never worked."""

    command: str
    folder: str
    event: int
    time: int
    source: Source
    history: RunHistory


def _most_run(records: Records, names: Iterable[int]) -> dict[int, int]:
    """Return the invocations among these that worked most often, each with its count."""
    condition, values = records.condition
    visible = f"AND +arrival IN (SELECT arrival FROM chunks WHERE source IN (SELECT id FROM sources WHERE {condition}))"
    query = f"""SELECT name, count(*) FROM work INDEXED BY work_by_name
                WHERE name IN {LISTED} AND state = {Outcome.WORKED:d} {"" if condition == ALWAYS else visible}
                GROUP BY name ORDER BY 2 DESC, name LIMIT {MAX_CANDIDATES}"""
    return dict(records.db.execute(query, (listed(names), *values)))


def _histories(records: Records, names: Iterable[int]) -> list[RunHistory]:
    condition, values = records.condition
    query = f"""SELECT name, state, author, count(DISTINCT event), max(time), source, arrival, number FROM {JOINED}
                WHERE name IN {LISTED} AND state != {Outcome.UNKNOWN:d} AND {condition} GROUP BY name, state, author"""
    histories: dict[int, RunHistory] = {}
    rows = records.db.execute(query, (listed(names), *values))
    for name, state, author, count, time, source, arrival, number in rows:
        history = histories.setdefault(name, RunHistory(name))
        if state == Outcome.FAILED:
            history.failed += count
            continue
        history.worked += count
        history.machines[author] += count
        if time > history.time:
            history.time = time
            history.source_id = source
            history.at = arrival, number
    return [history for history in histories.values() if history.worked]


def _invocation_at(records: Records, at: EventRef, name: int) -> tuple[Event, shell.Script, shell.Invocation] | None:
    if event := records.reader.event(at):
        script = shell.parse(event.text)
        for invocation in script.invocations:
            if Kind.INVOCATION.number(invocation.key) == name:
                return event, script, invocation
    return None


def _recipe(records: Records, history: RunHistory) -> Recipe | None:
    run = _invocation_at(records, EventRef(*history.at), history.name)
    if not run:
        return None
    event, script, invocation = run
    source = records.source(history.source_id)
    return Recipe(invocation.text, script.folder, event.id, event.time or source.ended, source, history)


def _recipes(records: Records, counts: dict[int, int], topic: Topic, limit: int) -> list[Recipe]:
    """Rank by how often and how lately each worked. A word counts more in `make test` than in a file's name."""
    keys = records.keys(counts)
    families = {name: shell.family_of(key) for name, key in keys.items()}
    fits = {name: topic.fit(key) for name, key in keys.items()}

    def fit(name: int) -> float:
        return math.log(1 + counts[name]) * math.pow(2, fits[name]) / (1 + len(keys[name]) / 100)

    def varied(names: list[int]) -> list[int]:
        """Reorder names so that each family has only a few before the others have had their turn."""
        seen: Counter[str] = Counter()
        places = {}
        for name in names:
            places[name] = seen[families[name]] // PER_FAMILY
            seen[families[name]] += 1
        return sorted(names, key=places.__getitem__)

    shortlist = varied(sorted(counts, key=fit, reverse=True))[: 2 * limit]
    histories = {history.name: history for history in _histories(records, shortlist)}
    latest = max((history.time for history in histories.values()), default=0)

    def freshness(name: int) -> float:
        return math.pow(0.5, (latest - histories[name].time) / HALF_LIFE_MS)

    ranked = sorted(histories, key=lambda name: -fit(name) * (1 + 2 * freshness(name)))
    return list(filter(None, (_recipe(records, histories[name]) for name in varied(ranked)[:limit])))


def _matching(records: Records, topic: Topic, least: Fit) -> dict[int, int]:
    """Return the invocations that fit a topic and have worked, each with its count. Only the best sort is kept."""
    keys = records.names_with_any(Kind.INVOCATION, topic.spellings)
    keys = {name: key for name, key in keys.items() if topic.is_in(key)}
    # A task that is seldom run must not be crowded out by commands that have the words in a path.
    counts = _most_run(records, keys) | _most_run(records, (n for n in keys if topic.is_in(keys[n][:NAME_WIDTH])))
    fits = {name: topic.fit(keys[name]) for name in counts}
    if Fit.EXACT in fits.values():
        least = max(least, Fit.OPTIONS)
    return {name: count for name, count in counts.items() if fits[name] >= least}


def _run_when_asked(records: Records, topic: Topic) -> set[int]:
    """Return what was run in the short turns that asked for just this, since `deploy` may be spelt `./ship.sh`.

    A turn that edits is about the code. Checks and records of the work follow any request, and so tell nothing.
    """
    names: set[int] = set()
    for _, at in records.passages(" ".join(topic.words), [PROMPT], MAX_PROMPTS):
        turn = records.reader.turn(at)
        if not turn or len(turn[0].text) > MAX_REQUEST or any(event.kind == EDIT for event in turn):
            continue
        runs = [step for step in steps_of(turn) if isinstance(step, Run) and step.keys]
        for each in (each for run in runs for each in run.script.invocations if len(runs) <= MAX_RUNS_ASKED):
            is_routine = each.check or each.family.startswith(BOOKKEEPING) or is_incidental(each.family) or probes(each)
            if not (is_routine or destroys(each.text)):
                names.add(Kind.INVOCATION.number(each.key))
    return names


def _quoted_scripts(reply: str) -> Iterator[shell.Script]:
    for block, span in _CODE.findall(reply):
        yield from (shell.parse(line.strip().removeprefix("$ ")) for line in (block or span).splitlines())


def _mentioned(records: Records, topic: Topic) -> list[Recipe]:
    """Return the commands for a topic that agents wrote out for the person, and that no session ran.

    Not all code is a command, so another of the same program must have worked.
    """
    mentions: dict[str, Recipe] = {}
    counts: Counter[str] = Counter()
    for source, at in records.passages(" ".join(topic.words), [REPLY], MAX_REPLIES):
        if not (reply := records.reader.event(at)) or not records.is_current(source):
            continue
        for script in _quoted_scripts(reply.text):
            for each in script.invocations:
                if " " in each.family and topic.fit(each.key) >= Fit.NAME and not destroys(each.text):
                    history = RunHistory(Kind.INVOCATION.number(each.key))
                    recipe = Recipe(each.text, script.folder, reply.id, reply.time or source.ended, source, history)
                    counts[each.family] += 1
                    mentions[each.family] = min(mentions.get(each.family, recipe), recipe, key=lambda r: len(r.command))

    def is_new_task(family: str) -> bool:
        has_run = records.named(records.names_with(Kind.INVOCATION, [family]), limit=1)
        similar = records.names_with(Kind.INVOCATION, [family.rpartition(" ")[0] + " "])
        return not has_run and bool(records.named(similar, Outcome.WORKED, limit=1))

    return [mentions[family] for family, _ in counts.most_common(MAX_MENTIONED) if is_new_task(family)]


def recipes_for(records: Records, what: str, limit: int) -> tuple[list[Recipe], str]:
    """Return invocations, and how they were found: by `all` the words, by a `request` with them, or by `some`."""
    topic = Topic(what)
    recipes = _recipes(records, _matching(records, topic, Fit.FILES), topic, limit)
    best = max((topic.fit(recipe.command) for recipe in recipes), default=Fit.NONE)
    if best < Fit.EXACT:
        better = [recipe for recipe in _mentioned(records, topic) if topic.fit(recipe.command) > best]
        recipes = [*better, *recipes][:limit]
    if recipes:
        return recipes, "all"
    if counts := _most_run(records, _run_when_asked(records, topic)):
        return _recipes(records, counts, topic, limit), "request"
    # A word alone is believed only where it names a common task. The last comes first, as in `unit tests`.
    for word in reversed(topic.words[:4] if len(topic.words) > 1 else []):
        part = Topic(word)
        if part.is_common_task and (counts := _matching(records, part, Fit.EXACT)):
            return _recipes(records, counts, part, limit), "some"
    return [], "none"


def usual_commands(records: Records, sessions: Iterable[Source], limit: int) -> list[str]:
    """Return what has worked most often in some sessions, one of each family."""
    runs = records.in_sources((source.id for source in sessions), Kind.INVOCATION)
    worked = [run for run in reversed(runs) if run.state == Outcome.WORKED]
    latest = {run.name: run.at for run in worked}
    usual: dict[str, str] = {}
    for name, count in Counter(run.name for run in worked).most_common(3 * limit):
        if count > 1 and (last_run := _invocation_at(records, latest[name], name)):
            _, _, invocation = last_run
            usual.setdefault(invocation.family, invocation.text)
    return [text for family, text in usual.items() if not family.startswith(BOOKKEEPING)][:limit]
