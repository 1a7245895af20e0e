"""What a reader writes to. It turns an agent's records into events, and owns ids, calls and results."""

from abc import ABC, abstractmethod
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
from peer.agents.kit.copies import COPY_MS, origin_in
from peer.agents.kit.cursor import Call, Stream
from peer.agents.kit.own_text import is_own_tool, without_own_arguments

UNIQUE_ID = 20  # a native id this long is taken to be unique everywhere; a shorter one, only in its session
MAX_ID = 256
MAX_WAITING = 128
OUTPUT_BYTES = 64 << 10
TEXT_BYTES = 512 << 10

Change = tuple[str, str, str | None]  # a path, its new text, and the text that this replaced


class Transcript(ABC):
    """Call `session` first, set `time`, then one method for each thing that happened.

    `id` is the agent's own. A message that comes again under the same id replaces the earlier one.
    """

    path: Path  # the file being read
    store: Path
    time: int  # of the events that follow, in Unix milliseconds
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
        """Ask before writing out a messaging channel, where other people write."""

    @abstractmethod
    def abandon(self) -> None:
        """Drop a whole reading that broke off, so that it does not pass for a rewind."""

    @abstractmethod
    def clean(self, text: str, limit: int = TEXT_BYTES) -> str:
        """Return text as it may be stored: redacted, bounded, and without Peer's own."""

    @abstractmethod
    def relative(self, path: str) -> str: ...

    @abstractmethod
    def add(self, event: Event) -> None: ...

    @abstractmethod
    def excludes(self, path: str) -> bool:
        """Say whether a file or folder is in a project that is never captured."""

    def unknown(self, record_type: object) -> None:
        self.skip(f"unknown record {record_type}")

    def model(self, name: str | None) -> None:
        if name and name != self.stream.model:
            self.stream.model = self.clean(name, MAX_ID)

    def parent(self, session: str | None, relation: str) -> None:
        """Link to the session that this one is a fork, subagent or continuation of. The first link stands."""
        if session and session != self.session_id and not self.stream.parent:
            self.stream.parent = Parent(session[:MAX_ID], relation)

    def copies(self, session: str) -> None:
        """Say that what follows repeats another session from its start, so that events without ids get the same."""
        self.stream.lineage, self.stream.counts = session[:MAX_ID], {}

    def prompt(self, text: str, id: str | None = None) -> None:
        self._say(PROMPT, text, id)

    def reply(self, text: str, id: str | None = None) -> None:
        self._say(REPLY, text, id)

    def compaction(self, summary: str, id: str | None = None) -> None:
        summary = self.clean(summary).strip()
        self.add(Event(self._id(COMPACTION, id, summary), COMPACTION, self.time, summary))

    def thinking(self, text: str, id: str | None = None) -> None:  # noqa: B027
        """Thinking is not stored."""

    def usage(self, input: int | None, output: int | None, cached: int | None = 0, id: str | None = None) -> None:
        """Record one model request. `input` leaves out what came from the cache."""
        if input or output or cached:
            tokens = Tokens(_count(input), _count(output), _count(cached))
            self.add(Event(self._id(USAGE, id, ""), USAGE, self.time, tokens=tokens))

    def command(self, script: str, id: str | None = None) -> None:
        script, own = without_own_arguments(script)
        self._call(id, COMMAND, [Event(0, COMMAND, self.time, self.clean(script))], own)

    def read(self, path: str, id: str | None = None) -> None:
        self._call(id, READ, [Event(0, READ, self.time, path=self.relative(path))])

    def edit(self, changes: list[Change], id: str | None = None) -> None:
        events = [
            Event(0, EDIT, self.time, self.clean(new), path=self.relative(path), old=old and self.clean(old))
            for path, new, old in changes
        ]
        self._call(id, EDIT, events)

    def tool(self, name: str, arguments: str, id: str | None = None, *, own: bool = False) -> None:
        """Record any other call. Calls to Peer's own tools leave nothing."""
        if own or is_own_tool(name):
            self._call(id, TOOL, [], own=True)
        else:
            self._call(id, TOOL, [Event(0, TOOL, self.time, self.clean(f"{name} {arguments}".strip(), OUTPUT_BYTES))])

    def awaited(self, id: str | None) -> str | None:
        """Return the kind of the call that still waits for a result under this id."""
        calls = self.stream.calls.get(id or "")
        return calls[0].kind if calls else None

    def result(
        self, id: str | None, text: str = "", *, exit: int | None = None, failed: bool = False, more: bool = False
    ) -> None:
        """Answer a call; without an id, the last one that had none. `more` says that further results may follow."""
        calls = self.stream.calls.get(id or "")
        if not calls:
            return self.skip("result without a call")
        call = calls[0]
        if not more and calls.pop(0) and not calls:
            del self.stream.calls[id or ""]
        failed = bool(failed or exit)
        if call.kind != COMMAND or not isinstance(exit, int) or abs(exit) >> 32:
            exit = None
        text = "" if call.own or (call.kind in (READ, EDIT) and not failed) else self.clean(text, OUTPUT_BYTES)
        call.results += 1
        if text or failed or exit is not None:
            for answered in call.events:
                self.add(Event(answered ^ call.results, OUTPUT, self.time, text, answered, exit, failed))
                text = ""
        return None

    def _say(self, kind: str, text: str, id: str | None) -> None:
        if text and not self._is_copy(text) and (text := self.clean(text).strip()):
            self.add(Event(self._id(kind, id, text), kind, self.time, text))

    def _is_copy(self, text: str) -> bool:
        """Whether `peer resume` wrote this message. The count fails after a rewind, so the time must agree too."""
        counts = self.stream.counts
        if "copied" not in counts:  # only a session's first message can say so
            session, counts["copied"] = origin_in(text) or ("", 0)
            if session:
                self.parent(session, "continuation")
                counts["copied until"] = self.time + COPY_MS
        if copied := bool(counts["copied"]) and self.time <= counts["copied until"]:
            counts["copied"] -= 1
        return copied

    def _call(self, id: str | None, kind: str, events: list[Event], own: bool = False) -> None:
        # Short call ids come round again within a session, so they only pair a call with its result.
        unique = id if id and len(id) >= UNIQUE_ID else None
        for number, event in enumerate(events):
            event.id = self._id(kind, unique and f"{unique}/{number}", event.path or event.text)
            self.add(event)
        call, calls = Call([event.id for event in events], kind, own), self.stream.calls
        earlier = calls.pop(id or "", [])
        calls[id or ""] = [*earlier[-MAX_WAITING:], call] if id and not unique else [call]
        if len(calls) > MAX_WAITING:
            del calls[next(iter(calls))]

    def _id(self, kind: str, native: str | None, content: str) -> int:
        if native:
            return event_id(f"{kind} {native}" if len(native) >= UNIQUE_ID else f"{self.session_id} {kind} {native}")
        counts = self.stream.counts
        counts[kind] = position = counts.get(kind, 0) + 1
        return event_id(f"{self.stream.lineage or self.session_id} {kind} {position} {content}")


def _count(tokens: int | None) -> int:
    return int(tokens) if tokens and 0 < tokens < 1 << 40 else 0
