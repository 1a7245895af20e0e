"""Summarises a session in a few lines: its task, conclusion, decisions, files, commands and open items."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import msgspec

from crdt.sessions import EDIT, PROMPT, REPLY, TOOL, Event
from index.answers.records import Records
from index.core.formatting import listing, shortened
from index.core.sources import Source
from index.extract import prose
from index.extract.effects import BOOKKEEPING
from index.extract.event_reader import steps_of
from index.extract.names import Kind
from index.extract.runs import Outcome, Run

TAIL = 250  # events at the end of a session that are summarised
HEAD = 60  # events at its start in which the task is looked for
MAX_OPEN = 6
MAX_DECISIONS = 3
MAX_COMMANDS = 5
UNDER_WAY = "The last turn had not ended."
TO_DO, LEFT = "To do: ", "Left: "
ASKED = "The agent asked: "
UNFINISHED = "pending", "in_progress"
_TODO_LIST = re.compile(r"\b(?:todos|plan): (\[.*\])$", re.M)
_TASK_FIELD = re.compile(r"\b(subject|taskId|status): (.*)")
_TASK_NUMBER = re.compile(r"#(\d+)")
_LEFT_TO_DO = re.compile(
    r"\b(?:still (?:need|needs|to do|fail\w*|open|missing)|not yet|next step is|remains? to be|TODO:)", re.I
)


@dataclass
class SessionSummary:
    source: Source
    task: str
    latest: str  # the last request, where that is another
    conclusion: str
    decisions: list[str]
    files: list[str]  # edited, the most often first
    commands: list[tuple[str, bool]]  # each with whether its last run worked
    open: list[str]
    concluded: str = ""  # the request that the conclusion answers


def _planned(events: Sequence[Event]) -> list[str]:
    """Return what is left on the agent's own to-do list. Some tools write that list whole, and some task by task."""
    items: dict[str, str] = {}
    results = {event.answers: event.text for event in events if event.answers is not None}
    for event in events:
        if event.kind != TOOL:
            continue
        if whole := _TODO_LIST.search(event.text):
            try:
                todos = msgspec.json.decode(whole[1], type=list[dict[str, object]])
            except (msgspec.DecodeError, RecursionError):
                continue
            unfinished = (todo for todo in todos if todo.get("status") in UNFINISHED)
            texts = (str(todo.get("content") or todo.get("step") or "") for todo in unfinished)
            items = {text: text for text in texts if text}
        elif event.text.startswith("Task"):
            fields = dict(reversed(_TASK_FIELD.findall(event.text)))
            if "taskId" in fields and fields.get("status", "pending") not in UNFINISHED:
                items.pop(fields["taskId"], None)
            elif "subject" in fields and (number := _TASK_NUMBER.search(results.get(event.id, ""))):
                items[number[1]] = fields["subject"]
    return list(items.values())


def _finished_runs(steps: Sequence[Event | Run]) -> list[Run]:
    """Return the runs whose outcome is known, the latest first."""
    return [step for step in reversed(steps) if isinstance(step, Run) and step.outcome is not Outcome.UNKNOWN]


def _last_runs(steps: Sequence[Event | Run]) -> dict[str, Run]:
    """Return the last run of each family of commands, the latest first."""
    last: dict[str, Run] = {}
    for run in _finished_runs(steps):
        for invocation in run.script.invocations:
            last.setdefault(invocation.family, run)
    return last


def _still_failing(steps: Sequence[Event | Run]) -> list[Run]:
    """Return the runs that failed with an error, after which nothing of their sort ran."""
    failing = []
    later: set[str] = set()
    later_commands: set[str] = set()
    for run in _finished_runs(steps):
        sorts = {invocation.check or invocation.family for invocation in run.script.invocations}
        ran_without_prefix = any(key.endswith(f" {command}") for key in run.keys for command in later_commands)
        if run.errors and sorts and later.isdisjoint(sorts) and not ran_without_prefix:
            failing.append(run)
        later_commands |= run.keys
        later |= sorts
    return failing


def _open_items(events: Sequence[Event], steps: Sequence[Event | Run]) -> Iterator[str]:
    """Yield a line for what still fails, what is on the to-do list, and what the session's last step leaves open."""
    prompts = (number for number, step in enumerate(steps) if isinstance(step, Event) and step.kind == PROMPT)
    last_turn = steps[max(prompts, default=0) :]
    for run in _still_failing(last_turn)[:2]:
        yield f"Failing: `{shortened(run.text, 100)}`: {shortened(next(iter(run.errors.values())), 160)}"
    yield from (TO_DO + shortened(item, 160) for item in _planned(events))
    if not steps:
        return
    last = steps[-1]
    if isinstance(last, Event) and last.kind == REPLY:
        yield from (LEFT + sentence for sentence in islice(prose.telling([last.text], _LEFT_TO_DO), 2))
        ending = list(prose.sentences(last.text[-600:]))
        if ending and ending[-1].endswith(("?", "？")):
            yield ASKED + shortened(ending[-1], 200)
    elif isinstance(last, Event) and last.kind == PROMPT:
        yield f"Unanswered: {prose.request(last.text)}"
    else:
        yield UNDER_WAY


def _closing_words(turn: Sequence[Event]) -> str:
    """Return the gist of what the agent said after its last edit. What it said before that is no outcome."""
    edits = (number for number, event in enumerate(turn) if event.kind == EDIT)
    return prose.gist(prose.closing_reply(turn[max(edits, default=0) :]), 320)


def _conclusion(steps: Sequence[Event | Run]) -> tuple[str, str]:
    """Return the request and the outcome of the last turn that edited, as a session often ends on `commit and push`."""
    turns: list[tuple[str, list[Event]]] = [("", [])]
    for event in (step for step in steps if isinstance(step, Event)):
        if event.kind == PROMPT:
            turns.insert(0, (prose.request(event.text, 300) if prose.is_task(event) else turns[0][0], []))
        turns[0][1].append(event)
    turns.sort(key=lambda turn: not any(event.kind == EDIT for event in turn[1]))
    brief = "", ""
    for request, events in turns:
        words = _closing_words(events)
        if len(words) >= prose.SHORTEST:
            return request, words
        if words and not brief[1]:  # "All tests pass" will do only if no turn says more
            brief = request, words
    return brief


def summary_of(records: Records, source: Source, events: Sequence[Event] | None = None) -> SessionSummary:
    """Summarise some events of a session, by default its last few hundred."""
    if events is None:
        events = records.reader.tail(source.id, TAIL)
    steps = steps_of(events)
    ends = records.reader.ends(source.id)
    opening = islice(records.reader.onward(ends[0]), HEAD) if ends else ()
    task = next((prose.request(event.text, 300) for event in opening if prose.is_task(event)), source.title)
    latest = next((prose.request(event.text, 300) for event in reversed(events) if prose.is_task(event)), task)
    concluded, conclusion = _conclusion(steps)
    edits = Counter(record.name for record in records.in_sources([source.id], Kind.FILE) if record.state)
    paths = records.keys(edits)
    runs = dict.fromkeys(run for family, run in _last_runs(steps).items() if not family.startswith(BOOKKEEPING))
    return SessionSummary(
        source=source,
        task=task,
        latest="" if latest == task else latest,
        conclusion=conclusion,
        decisions=[reason for reason in prose.reasons(events, MAX_DECISIONS) if reason[:60] not in conclusion],
        files=sorted((paths[name] for name, _ in edits.most_common()), key=lambda path: path.startswith("/")),
        commands=[(shortened(run.text, 140), run.outcome is Outcome.WORKED) for run in runs][:MAX_COMMANDS],
        open=list(islice(_open_items(events, steps), MAX_OPEN)),
        concluded=concluded,
    )


def markdown(summary: SessionSummary) -> str:
    """Return a summary as a Markdown list. What matters most comes first, so that cutting it short loses least."""
    commands = [f"`{text}` ({'worked' if worked else 'failed'})" for text, worked in summary.commands]
    lines = {"Task": summary.task, "Latest request": summary.latest, "Outcome": summary.conclusion}
    parts = [f"- **{label}:** {text}" for label, text in lines.items() if text]
    parts += [f"- **Open:** {item}" for item in summary.open]
    parts += [f"- **Reasoning:** {sentence}" for sentence in summary.decisions]
    lists = {"Edited": listing(summary.files), "Ran": ", ".join(commands)}
    return "\n".join(parts + [f"- **{label}:** {text}" for label, text in lists.items() if text])
