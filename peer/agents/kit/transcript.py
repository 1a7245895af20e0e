"""The interface that agents' readers write to. It makes events, gives them ids, and pairs results with calls."""

from abc import ABC, abstractmethod
from functools import partial
from pathlib import Path

from crdt.sessions import (
    COMMAND,
    COMPACTION,
    EDIT,
    OUTPUT,
    PROMPT,
    READ,
    REPLY,
    TOOL,
    USAGE,
    Event,
    Parent,
    Tokens,
    event_id,
)
from peer.agents.kit.cursor import Call, Stream
from peer.agents.kit.own_text import has_other_output, is_own_tool, without_own_arguments, without_own_output
from peer.agents.kit.transcript_writer import COPY_MS, origin_in

UNIQUE_ID = 20  # a native id this long is taken to be unique everywhere; a shorter one, only in its session
MAX_ID = 256
MAX_WAITING = 128  # calls without a result that are remembered
OUTPUT_BYTES = 64 << 10
TEXT_BYTES = 512 << 10

Change = tuple[str, str, str | None]  # a path, its new text, and the text that this replaced


class Transcript(ABC):
    """The output of a reader, which calls `session`, sets `time`, then calls a method for each thing that happened.

    An `id` argument is the agent's own id. A message that comes again under the same id replaces the earlier one.
    """

    path: Path  # the file being read
    store: Path
    time: int  # of the events that follow, in Unix milliseconds
    is_rewound = False  # whether the events that follow were undone by a rewind
    session_id: str
    stream: Stream

    @abstractmethod
    def session(self, id: str) -> None:
        """Say which session the next events belong to. One file may hold several."""

    @abstractmethod
    def place(self, cwd: str | None, branch: str | None = "", commit: str | None = "", remote: str | None = "") -> None:
        """Say where the next events happen. The first folder decides the session's project."""

    @abstractmethod
    def title(self, text: str | None) -> None: ...

    @abstractmethod
    def skip(self, reason: str) -> None:
        """Count a record that could not be used, for `peer sources`."""

    @abstractmethod
    def allows_chats(self) -> bool:
        """Return whether messaging channels, in which other people write, may be captured."""

    @abstractmethod
    def abandon(self) -> None:
        """Discard a read that broke off, so that the events it did not reach are not taken to be rewound."""

    @abstractmethod
    def clean(self, text: str, limit: int = TEXT_BYTES, evidence: int = 0) -> str:
        """Return text as it may be stored: redacted, cut to the limit, and without Peer's own text."""

    @abstractmethod
    def evidence_of(self, kind: str, source: str) -> int:
        """Return how likely a call's text and result are to hold secrets, going by its script, path or arguments."""

    @abstractmethod
    def relative(self, path: str) -> str: ...

    @abstractmethod
    def add(self, event: Event, *, is_unique: bool = True) -> None:
        """Take an event. Unless the agent gave it a unique id, the id may be changed to tell it from a stored one."""

    def unknown(self, record_type: object) -> None:
        self.skip(f"unknown record {record_type}")

    def model(self, name: str | None) -> None:
        if name and name != self.stream.model:
            self.stream.model = self.clean(name, MAX_ID)

    def parent(self, session: str | None, relation: str) -> None:
        """Link to the session that this one is a fork, subagent or continuation of. Only the first link counts."""
        if session and session != self.session_id and not self.stream.parent:
            self.stream.parent = Parent(session[:MAX_ID], relation)

    def repeats(self, session: str) -> None:
        """Say that what follows repeats another session from its start, so that its events get the same ids."""
        self.stream.lineage, self.stream.counts = session[:MAX_ID], {}

    def prompt(self, text: str, id: str | None = None) -> None:
        self._add_message(PROMPT, text, id)

    def reply(self, text: str, id: str | None = None) -> None:
        self._add_message(REPLY, text, id)

    def compaction(self, summary: str, id: str | None = None) -> None:
        summary = self.clean(summary).strip()
        self.add(Event(self._id(COMPACTION, id, summary), COMPACTION, self.time, summary), is_unique=_is_unique(id))

    def thinking(self, text: str, id: str | None = None) -> None:  # noqa: B027
        """Ignore the model's thinking, which is not stored."""

    def usage(self, input: int | None, output: int | None, cached: int | None = 0, id: str | None = None) -> None:
        """Record one model request. `input` leaves out what came from the cache."""
        if input or output or cached:
            tokens = Tokens(_valid_count(input), _valid_count(output), _valid_count(cached))
            self.add(Event(self._id(USAGE, id, ""), USAGE, self.time, tokens=tokens), is_unique=_is_unique(id))

    def command(self, script: str, id: str | None = None) -> None:
        shortened, own = without_own_arguments(script)
        is_mixed = own and has_other_output(script)
        shortened = self.clean(shortened, evidence=self.evidence_of(COMMAND, shortened))
        self._call(id, COMMAND, [Event(0, COMMAND, self.time, shortened)], own and not is_mixed)
        self.stream.calls[id or ""][-1].is_mixed = is_mixed

    def read(self, path: str, id: str | None = None) -> None:
        self._call(id, READ, [Event(0, READ, self.time, path=self.relative(path))])

    def edit(self, changes: list[Change], id: str | None = None) -> None:
        events = []
        for path, new, old in changes:
            clean = partial(self.clean, evidence=self.evidence_of(EDIT, path))
            events.append(Event(0, EDIT, self.time, clean(new), path=self.relative(path), old=old and clean(old)))
        self._call(id, EDIT, events)

    def tool(self, name: str, arguments: str, id: str | None = None, *, own: bool = False) -> None:
        """Record any other call. Nothing is stored of a call to Peer's own tools, or of one marked `own`."""
        if own or is_own_tool(name):
            self._call(id, TOOL, [], own=True)
        else:
            self._call(id, TOOL, [Event(0, TOOL, self.time, self.clean(f"{name} {arguments}".strip(), OUTPUT_BYTES))])

    def pending_kind(self, id: str | None) -> str | None:
        """Return the kind of the call that still waits for a result under this id."""
        calls = self.stream.calls.get(id or "")
        return calls[0].kind if calls else None

    def result(
        self, id: str | None, text: str = "", *, exit: int | None = None, failed: bool = False, more: bool = False
    ) -> None:
        """Record a call's result. `more` says that further results may follow.

        A result without an id belongs to the last call that had none.
        """
        calls = self.stream.calls.get(id or "")
        if not calls:
            return self.skip("result without a call")
        call = calls[0]
        if not more:
            calls.pop(0)
            if not calls:
                del self.stream.calls[id or ""]
        failed = bool(failed or exit)
        if call.kind != COMMAND or not isinstance(exit, int) or abs(exit) >> 32:
            exit = None
        if call.is_mixed:
            text = without_own_output(text)
        drops_text = call.own or (call.kind in (READ, EDIT) and not failed)
        text = "" if drops_text else self.clean(text, OUTPUT_BYTES, call.evidence)
        call.results += 1
        if text or failed or exit is not None:
            for call_event in call.events:
                self.add(Event(call_event ^ call.results, OUTPUT, self.time, text, call_event, exit, failed))
                text = ""
        return None

    def _add_message(self, kind: str, text: str, id: str | None) -> None:
        if not text or self._is_copy(text):
            return
        if text := self.clean(text).strip():
            self.add(Event(self._id(kind, id, text), kind, self.time, text), is_unique=_is_unique(id))

    def _is_copy(self, text: str) -> bool:
        """Return whether `peer resume` wrote this message.

        The first prompt says how many messages were copied. A rewind makes that count wrong, so the time must agree
        too.
        """
        counts = self.stream.counts
        if "copied" not in counts:  # only a session's first message can say so
            session, counts["copied"] = origin_in(text) or ("", 0)
            if session:
                self.parent(session, "continuation")
                counts["copied until"] = self.time + COPY_MS
        copied = bool(counts["copied"]) and self.time <= counts["copied until"]
        if copied:
            counts["copied"] -= 1
        return copied

    def _call(self, id: str | None, kind: str, events: list[Event], own: bool = False) -> None:
        # Short call ids are reused within a session, so they serve only to pair a call with its result.
        unique = id if _is_unique(id) else None
        for number, event in enumerate(events):
            event.id = self._id(kind, unique and f"{unique}/{number}", event.path or event.text)
            self.add(event, is_unique=bool(unique))
        call = Call([event.id for event in events], kind, own)
        if events and kind != READ:  # a file that was read is not stored
            call.evidence = self.evidence_of(kind, events[0].path or events[0].text)
        calls = self.stream.calls
        earlier = calls.pop(id or "", [])
        calls[id or ""] = [*earlier[-MAX_WAITING:], call] if id and not unique else [call]
        if len(calls) > MAX_WAITING:
            del calls[next(iter(calls))]

    def _id(self, kind: str, native: str | None, content: str) -> int:
        """Derive an event's id from the agent's own id, or without one from its position and content."""
        if native:
            return event_id(f"{kind} {native}" if _is_unique(native) else f"{self.session_id} {kind} {native}")
        counts = self.stream.counts
        counts[kind] = position = counts.get(kind, 0) + 1
        return event_id(f"{self.stream.lineage or self.session_id} {kind} {position} {content}")


def _is_unique(id: str | None) -> bool:
    return len(id or "") >= UNIQUE_ID


def _valid_count(tokens: int | None) -> int:
    return int(tokens) if tokens and 0 < tokens < 1 << 40 else 0
