"""The brief: a session's problem, conclusions and stopping point, for an agent that starts afresh."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from crdt.log import wall_ms
from crdt.sessions import PROMPT, Event, Place
from index.answers import prose
from index.answers.digest import TAIL, digest_of, markdown
from index.answers.records import Records
from index.reader import Index, printed_id
from index.scope import Scope, Visibility
from peer.agents.kit.copies import with_origin
from peer.api.untrusted import framed
from peer.line import inbox
from peer.line.claims import ENDED
from peer.line.feed import Audience, Feed
from peer.line.tasks import bases, task_of
from peer.line.telling import told, told_task
from peer.resume.history import History
from peer.resume.retelling import ends_of
from peer.tokens import tokens_in

MESSAGES, TASKS, MESSAGE_BYTES = 5, 5, 400
TURNS, SHORTEST_TURN = 5, 60  # the last; tokens
REQUEST = "Continue this work. First check how things stand here."  # too short to pass for the new session's task


def open_messages(index: Index, history: History, place: Place, visibility: Visibility) -> Iterator[str]:
    """Yield the project's unfinished tasks, and its messages that the session is not known to have read."""
    project, session = index.projects.of(place), history.source.session
    tasks = [
        task_of(index, basis) for basis in bases(index, Scope([project] if project else [], visibility=visibility))
    ]
    unfinished = sorted((task for task in tasks if task.status not in ENDED), key=lambda task: task.updated)
    reading = index.store.local(inbox.TOPIC, session, inbox.Reading)
    audience, since = Audience(["broadcast"], place, visibility=visibility), wall_ms() - inbox.BACKLOG_MS
    if reading:
        messages = inbox.unread(index, audience, session).messages
    else:  # what a session has read is known only on its own machine
        recent = Feed(index, audience).latest(4 * MESSAGES, since=min(since, history.source.started))
        messages = [one.event for one in recent if one.speaker.session != session]
    yield from [told(one, MESSAGE_BYTES) for one in reversed(messages) if not one.task][:MESSAGES]
    yield from (told_task(task, whole=False) for task in reversed(unfinished[-TASKS:]))


def _fitting(lines: Iterable[str], tokens: int) -> Iterator[str]:
    for line in lines:
        if (tokens := tokens - tokens_in(line) - 1) < 0:
            return
        yield line


def _last_turns(events: Sequence[Event], tokens: int) -> Iterator[str]:
    """Yield each turn as its prompt and closing reply, the latest first."""
    end = len(events)
    for start in reversed([number for number, event in enumerate(events) if event.kind == PROMPT][-TURNS:]):
        reply, end = ends_of(prose.closing_reply(events[start:end]), tokens * 2 // 3), start
        turn = f"User: {prose.request(events[start].text, tokens)}\nAgent: {reply or '(no reply)'}"
        yield "- " + turn.replace("\n\n", "\n").replace("\n", "\n  ")


def brief_of(
    records: Records,
    history: History,
    opening: Sequence[str],
    messages: Sequence[str],
    budget: int,
    moved: Callable[[str], str],
) -> str:
    """The digest and the messages come first, and the last turns take what they leave."""
    source, events = history.source, history.events
    digest = digest_of(records, source, events[-TAIL:])
    digest.task = next((prose.request(event.text, 600) for event in events if prose.is_task(event)), digest.task)
    digest.latest = "" if digest.task.startswith(digest.latest.removesuffix("…")) else digest.latest

    def whole(lines: Sequence[str]) -> str:
        more = f"More: `peer show {printed_id(source.subject)}`, or Peer's `recall` tool."
        return f"{with_origin(framed(chr(10).join([*lines, more])), source.session, 0)}\n\n{REQUEST}"

    def room() -> int:
        return budget - tokens_in(whole(lines))

    lines: list[str] = []
    lines += _fitting(opening, room() // 2)
    lines += _fitting(moved(records.redact(markdown(digest))).split("\n"), room() * (2 if messages else 3) // 3)
    if open_lines := list(_fitting([f"- {moved(message)}" for message in messages], room() - 10)):
        lines += ["Open messages and tasks:", *open_lines]
    share = max(room() // 2, SHORTEST_TURN)
    if ending := list(_fitting((moved(turn) for turn in _last_turns(events, share)), room() - 10)):
        lines += ["How it ended:", *reversed(ending)]
    return whole(lines)
