"""A session in a few lines: its task, conclusions, files, commands, lessons and open items."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import msgspec

from crdt.sessions import EDIT, PROMPT, REPLY, TOOL, Event
from index.answers import prose
from index.answers.fixes import BOOKKEEPING
from index.answers.names import Kind
from index.answers.records import Records
from index.answers.runs import Outcome, Run
from index.answers.walking import steps_of
from index.sources import Source
from index.wording import listing, shortened

TAIL, HEAD = 250, 60  # events
MAX_OPEN, MAX_DECISIONS, MAX_COMMANDS = 6, 3, 5
UNDER_WAY = "The last turn had not ended."
UNFINISHED = "pending", "in_progress"
_LIST = re.compile(r"\b(?:todos|plan): (\[.*\])$", re.M)
_FIELD = re.compile(r"\b(subject|taskId|status): (.*)")
_CREATED = re.compile(r"#(\d+)")
_LEFT = re.compile(
    r"\b(?:still (?:need|needs|to do|fail\w*|open|missing)|not yet|next step is|remains? to be|TODO:)", re.I
)


@dataclass
class Digest:
    source: Source
    task: str
    latest: str  # the last request, where that is another
    conclusion: str
    decisions: list[str]
    files: list[str]  # edited, the most often first
    commands: list[tuple[str, bool]]  # each with whether its last run worked
    open: list[str]


def _planned(events: Sequence[Event]) -> list[str]:
    """Return what is left on the agent's own list of things to do, kept whole or item by item."""
    items: dict[str, str] = {}
    results = {event.answers: event.text for event in events if event.answers is not None}
    for event in (event for event in events if event.kind == TOOL):
        if whole := _LIST.search(event.text):
            try:
                listed = msgspec.json.decode(whole[1], type=list[dict[str, object]])
            except (msgspec.DecodeError, RecursionError):
                continue
            left = [
                str(one.get("content") or one.get("step") or "") for one in listed if one.get("status") in UNFINISHED
            ]
            items = {text: text for text in left if text}
        elif event.text.startswith("Task"):
            fields = dict(reversed(_FIELD.findall(event.text)))
            if "taskId" in fields and fields.get("status", UNFINISHED[0]) not in UNFINISHED:
                items.pop(fields["taskId"], None)
            elif "subject" in fields and (created := _CREATED.search(results.get(event.id, ""))):
                items[created[1]] = fields["subject"]
    return list(items.values())


def _last_runs(steps: Sequence[Event | Run]) -> dict[str, Run]:
    """Return the last run of each family of commands, the latest first."""
    last: dict[str, Run] = {}
    for step in reversed(steps):
        if isinstance(step, Run) and step.outcome is not Outcome.UNKNOWN:
            for invocation in step.script.invocations:
                last.setdefault(invocation.family, step)
    return last


def still_failing(steps: Sequence[Event | Run]) -> list[Run]:
    """Return the runs that failed with an error, after which nothing of their sort ran."""
    failing, later = [], set[str]()
    for run in (step for step in reversed(steps) if isinstance(step, Run) and step.outcome is not Outcome.UNKNOWN):
        sorts = {one.check or one.family for one in run.script.invocations}
        if run.errors and sorts and later.isdisjoint(sorts):
            failing.append(run)
        later |= sorts
    return failing


def _open_items(events: Sequence[Event], steps: Sequence[Event | Run]) -> Iterator[str]:
    kinds = [step.kind if isinstance(step, Event) else "" for step in steps]
    last_turn = steps[max((number for number, kind in enumerate(kinds) if kind == PROMPT), default=0) :]
    for run in still_failing(last_turn)[:2]:
        yield f"Failing: `{shortened(run.text, 100)}`: {shortened(next(iter(run.errors.values())), 160)}"
    yield from (f"To do: {shortened(item, 160)}" for item in _planned(events))
    if steps and isinstance(last := steps[-1], Event) and last.kind == REPLY:
        yield from (f"Left: {sentence}" for sentence in islice(prose.telling([last.text], _LEFT), 2))
        if (ending := [*prose.sentences(last.text[-600:])][-1:]) and ending[0].endswith(("?", "？")):
            yield f"The agent asked: {shortened(ending[0], 200)}"
    elif kinds[-1:] == [PROMPT]:
        yield f"Unanswered: {prose.request(steps[-1].text)}"
    elif steps:
        yield UNDER_WAY


def _conclusion(steps: Sequence[Event | Run]) -> str:
    """Return the gist of the last turn that edited something, since a session often ends on `commit and push`."""
    turns: list[list[Event]] = [[]]
    for event in (step for step in steps if isinstance(step, Event)):
        if event.kind == PROMPT:
            turns.insert(0, [])
        turns[0].append(event)
    turns.sort(key=lambda turn: not any(event.kind == EDIT for event in turn))
    return next(filter(None, (prose.gist(prose.closing_reply(turn), 320) for turn in turns)), "")


def digest_of(records: Records, source: Source, events: Sequence[Event] | None = None) -> Digest:
    """Digest some events of a session; by default its last few hundred."""
    events = records.walk.tail(source.id, TAIL) if events is None else events
    steps, ends = steps_of(events), records.walk.ends(source.id)
    opening = islice(records.walk.onward(ends[0]), HEAD) if ends else ()
    task = next((prose.request(event.text, 300) for event in opening if prose.is_task(event)), source.title)
    latest = next((prose.request(event.text, 300) for event in reversed(events) if prose.is_task(event)), task)
    conclusion = _conclusion(steps)
    edits = Counter(trace.name for trace in records.traces_in([source.id], Kind.FILE) if trace.state)
    paths = records.keys(edits)
    runs = dict.fromkeys(run for family, run in _last_runs(steps).items() if not family.startswith(BOOKKEEPING))
    return Digest(
        source=source,
        task=task,
        latest="" if latest == task else latest,
        conclusion=conclusion,
        decisions=[one for one in prose.reasons(events, MAX_DECISIONS) if one[:60] not in conclusion],
        files=sorted((paths[name] for name, _ in edits.most_common()), key=lambda path: path.startswith("/")),
        commands=[(shortened(run.text, 140), run.outcome is Outcome.WORKED) for run in runs][:MAX_COMMANDS],
        open=list(islice(_open_items(events, steps), MAX_OPEN)),
    )


def markdown(digest: Digest) -> str:
    """The parts that matter most come first, so that a cut loses least."""
    commands = [f"`{text}` ({'worked' if worked else 'failed'})" for text, worked in digest.commands]
    lines = {"Task": digest.task, "Latest request": digest.latest, "Outcome": digest.conclusion}
    parts = [f"- **{label}:** {text}" for label, text in lines.items() if text]
    parts += [f"- **Open:** {item}" for item in digest.open]
    parts += [f"- **Reasoning:** {sentence}" for sentence in digest.decisions]
    lists = {"Edited": listing(digest.files), "Ran": ", ".join(commands)}
    return "\n".join(parts + [f"- **{label}:** {text}" for label, text in lists.items() if text])
