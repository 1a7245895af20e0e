"""The brief: a session's problem, conclusions and stopping point, for an agent that starts afresh."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from crdt.clock import wall_ms
from crdt.sessions import PROMPT, Event, Place
from index.answers.records import Records
from index.answers.summary import TAIL, markdown, summary_of
from index.core.ids import printed_id
from index.core.scope import Scope
from index.extract import prose
from peer.agents.kit.transcript_writer import with_origin
from peer.features.messaging import inbox
from peer.features.messaging.feed import Feed, FeedFilter
from peer.features.messaging.formatting import format_message, format_task
from peer.features.messaging.state import INBOXES
from peer.features.messaging.task_state import ENDED
from peer.features.messaging.tasks import stored_tasks, task_of
from peer.features.resume.conversion import without_middle
from peer.features.resume.history import SessionHistory
from peer.memory.view import View
from peer.runtime.tokens import tokens_in
from peer.runtime.untrusted import framed

# A brief holds at most so many of the latest messages, tasks and turns.
MESSAGES = 5
TASKS = 5
TURNS = 5
MESSAGE_BYTES = 400
TASK_CHARACTERS = 600  # of the session's own task
FEWEST_TURN_TOKENS = 60
HEADING_TOKENS = 10
REQUEST = "Continue this work. First check how things stand here."  # too short to pass for the new session's task


def open_messages(view: View, history: SessionHistory, place: Place) -> Iterator[str]:
    """Yield the project's unfinished tasks, and its messages that the session is not known to have read."""
    project = view.projects.of(place)
    session = history.source.session
    tasks = [task_of(view, basis) for basis in stored_tasks(view, Scope([project] if project else []))]
    unfinished = sorted((task for task in tasks if task.status not in ENDED), key=lambda task: task.updated)
    broadcasts = FeedFilter(["broadcast"], place)
    if INBOXES.get(view, session):
        messages = inbox.unread(view, broadcasts, session).messages
    else:  # what a session has read is known only on its own machine
        since = min(wall_ms() - inbox.BACKLOG_MS, history.source.started)
        recent = Feed(view, broadcasts).latest(4 * MESSAGES, since=since)
        messages = [item.event for item in recent if item.speaker.session != session]
    yield from [format_message(message, MESSAGE_BYTES) for message in reversed(messages) if not message.task][:MESSAGES]
    yield from (format_task(task, whole=False) for task in reversed(unfinished[-TASKS:]))


def _fitting(lines: Iterable[str], tokens: int) -> Iterator[str]:
    """Yield lines until the next one would not fit in so many tokens."""
    for line in lines:
        tokens -= tokens_in(line) + 1
        if tokens < 0:
            return
        yield line


def _last_turns(events: Sequence[Event], tokens: int) -> Iterator[str]:
    """Yield each turn as its prompt and closing reply, the latest first."""
    starts = [number for number, event in enumerate(events) if event.kind == PROMPT]
    end = len(events)
    for start in reversed(starts[-TURNS:]):
        reply = without_middle(prose.closing_reply(events[start:end]), tokens * 2 // 3)
        turn = f"User: {prose.request(events[start].text, tokens)}\nAgent: {reply or '(no reply)'}"
        yield "- " + turn.replace("\n\n", "\n").replace("\n", "\n  ")
        end = start


def _summary_text(records: Records, history: SessionHistory) -> str:
    """Return the session's summary, with the first task of the whole history as its task."""
    summary = summary_of(records, history.source, history.events[-TAIL:])
    if first_task := next(filter(prose.is_task, history.events), None):
        summary.task = prose.request(first_task.text, TASK_CHARACTERS)
    if summary.task.startswith(summary.latest.removesuffix("…")):
        summary.latest = ""  # it would only repeat the task
    return records.redact(markdown(summary))


def brief_of(
    records: Records,
    history: SessionHistory,
    opening: Sequence[str],
    messages: Sequence[str],
    budget: int,
    map_paths: Callable[[str], str],
) -> str:
    """Return a brief within a budget of tokens. The last turns get what the summary and the messages leave."""
    source = history.source
    lines: list[str] = []

    def text() -> str:
        more = f"More: `peer show {printed_id(source.subject)}`, or Peer's `recall` tool."
        body = framed("\n".join([*lines, more]))
        return f"{with_origin(body, source.session, 0)}\n\n{REQUEST}"

    def remaining() -> int:
        return budget - tokens_in(text())

    lines += _fitting(opening, remaining() // 2)
    summary_tokens = remaining() * 2 // 3 if messages else remaining()
    lines += _fitting(map_paths(_summary_text(records, history)).split("\n"), summary_tokens)
    bullets = [f"- {map_paths(message)}" for message in messages]
    if message_lines := list(_fitting(bullets, remaining() - HEADING_TOKENS)):
        lines += ["Open messages and tasks:", *message_lines]
    turns = _last_turns(history.events, max(remaining() // 2, FEWEST_TURN_TOKENS))
    if turn_lines := list(_fitting(map(map_paths, turns), remaining() - HEADING_TOKENS)):
        lines += ["How it ended:", *reversed(turn_lines)]
    return text()
