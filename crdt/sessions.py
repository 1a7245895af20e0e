"""Sessions: chunks of normalised events, and how chunks from any number of machines become one conversation."""

import re
from collections.abc import Iterable, Iterator
from hashlib import blake2b

from msgspec import Struct, structs

from crdt.entry import derived_subject
from crdt.keys import DeviceId

CHUNK = "session"
# The prefix of `Chunk.store` for a session imported from another memory tool. The agent's own transcript replaces it.
RETOLD = "import:"
PLACE_VERSION = 1

PROMPT = "prompt"  # typed by the person, or a subagent's task
REPLY = "reply"
COMMAND = "command"  # `text` is the script
OUTPUT = "output"  # the result of the event that it `answers`
READ = "read"
EDIT = "edit"  # `text` replaced `old`; a file written whole has no `old`
TOOL = "tool"  # any other call; `text` is its name and arguments
COMPACTION = "compaction"
USAGE = "usage"
REWIND = "rewind"  # the person went back to an earlier point; `rewind` says which events that undid
GAP = "gap"  # stands for events that this machine does not have, and is never stored
THINKING = "thinking"  # yielded by readers, never stored

CUT = "\n[… clipped …]\n"  # stands for the middle of a text that was too long to store


class Tokens(Struct, array_like=True, gc=False):
    """The cost of one model request. `input` leaves out what came from the cache."""

    input: int = 0
    output: int = 0
    cached: int = 0


class Rewind(Struct, array_like=True, gc=False):
    """The ids of the events that leave the conversation, and of those that return to it."""

    undone: list[int]
    restored: list[int]
    of_drafts: bool = False  # the agent itself replaced them, while their turn was under way


class Event(Struct, array_like=True, omit_defaults=True, gc=False):
    """One step of a session. Its id is the same wherever the step is copied: in a fork, or on another machine.

    A call is stored when it is made and its result when it comes, so `exit` and `failed` may be set on the output.
    """

    id: int
    kind: str
    time: int  # Unix milliseconds; 0 when the agent records none
    text: str = ""
    answers: int | None = None
    exit: int | None = None
    failed: bool = False
    path: str | None = None  # relative to the project's root when it lies inside
    old: str | None = None
    tokens: Tokens | None = None
    rewind: Rewind | None = None


class Place(Struct, frozen=True, omit_defaults=True):
    """Evidence of which project something belongs to. The index draws the conclusion."""

    root: str = ""  # the checkout's top folder on the author's machine, else the working directory
    remote: str = ""  # host/owner/name, whichever protocol reaches it
    root_commit: str = ""
    main_root: str = ""  # the main checkout, when `root` is a linked worktree
    branch: str = ""
    commit: str = ""
    cwd: str = ""
    remote_alias: str = ""  # the remote as it is written, if `insteadOf` or an SSH alias makes `remote` differ
    missing: bool = False  # the folder was gone or unreadable, so the rest is a guess
    # Together these tell a repository that changed its remote from a fresh clone in the same folder.
    inode: int = 0  # of the repository's `.git`
    created: int = 0  # when the repository was made or cloned there, in Unix milliseconds
    version: int = 0  # `PLACE_VERSION`, or 0 from release 0.1.0, whose projects keep the ids that it gave them


class Parent(Struct, frozen=True):
    """The session from which another one started."""

    session: str
    relation: str  # fork, subagent or continuation


class Move(Struct, frozen=True, array_like=True):
    """From one of a chunk's events on, the agent worked in another folder than the session's first."""

    at: int  # the event's number in the chunk
    cwd: str
    place: Place | None = None  # what lay there, if that is outside the session's project


class Chunk(Struct, omit_defaults=True):
    """A run of events read from one source. A higher `revision` supersedes the author's earlier reading of it."""

    agent: str
    session: str
    source: str
    revision: int
    position: int  # the number of events before this chunk in its revision
    events: list[Event]
    place: Place = Place()
    parent: Parent | None = None
    title: str = ""
    model: str = ""
    store: str = ""  # the agent's data folder in which the source lies
    moves: list[Move] = []
    touched: list[Place] = []  # the other projects that its turns are known to have touched
    recorded_on: str = ""  # in a copy that another of the person's machines made: the name of the one that recorded it


def session_subject(agent: str, session: str) -> bytes:
    return derived_subject(CHUNK, agent, session)


def relayed_source(recorder: DeviceId, source: str) -> str:
    """Return the `source` for a copy of another machine's chunk. Revisions are counted by author and source."""
    return f"{recorder.hex()[:12]}:{original_source(source)}"


def original_source(source: str) -> str:
    return re.sub(r"^[0-9a-f]{12}:", "", source)


def with_gaps(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """Yield the chunks of `standing`, with an event of the kind `GAP` wherever some before them are lacking."""
    chunks = list(chunks)
    ends: dict[tuple[str, int], set[int]] = {}  # for each reading, the positions that follow an event which is here
    for chunk in chunks:
        following = range(chunk.position + 1, chunk.position + len(chunk.events) + 1)
        ends.setdefault((original_source(chunk.source), chunk.revision), {0}).update(following)
    after_gap = False
    for chunk in chunks:
        if not after_gap and chunk.position not in ends[original_source(chunk.source), chunk.revision]:
            text = "[Some turns are not on this machine: they are private, excluded, or have yet to arrive.]"
            yield structs.replace(
                chunk, events=[Event(event_id(f"{GAP} {chunk.source} {chunk.position}"), GAP, 0, text)]
            )
            after_gap = True
        after_gap = after_gap and not chunk.events
        yield chunk


def event_id(identity: str) -> int:
    """Return the 64-bit id that every machine derives from an event's identity."""
    return int.from_bytes(blake2b(identity.encode(), digest_size=8).digest(), signed=True)


def standing(chunks: Iterable[tuple[DeviceId, Chunk]]) -> list[Chunk]:
    """Return one session's chunks that are not superseded, in an order that every machine agrees on."""
    streams: dict[tuple[DeviceId, str], list[Chunk]] = {}
    for author, chunk in chunks:
        stream = streams.setdefault((author, chunk.source), [])
        if stream and chunk.revision > stream[0].revision:
            stream.clear()
        if not stream or chunk.revision == stream[0].revision:
            stream.append(chunk)
    from_transcripts = {key: stream for key, stream in streams.items() if not stream[0].store.startswith(RETOLD)}
    if from_transcripts:
        streams = from_transcripts
    for stream in streams.values():
        stream.sort(key=lambda chunk: chunk.position)

    def start_order(key: tuple[DeviceId, str]) -> tuple[int, DeviceId, str]:
        times = (event.time for chunk in streams[key] for event in chunk.events)
        return next(times, 0), *key

    return [chunk for key in sorted(streams, key=start_order) for chunk in streams[key]]


def rewound_ids(events: Iterable[Event]) -> set[int]:
    """Return the ids of the events that are rewound, given a session's events in order."""
    rewound: set[int] = set()
    for event in events:
        if event.rewind:
            rewound.update(event.rewind.undone)
            rewound.difference_update(event.rewind.restored)
    return rewound


def draft_ids(events: Iterable[Event]) -> set[int]:
    """Return the ids of the events that an agent has replaced by their final forms."""
    return {id for event in events if event.rewind and event.rewind.of_drafts for id in event.rewind.undone}


def conversation(chunks: Iterable[Chunk]) -> list[Event]:
    """Return the events of `all_events` without the rewinds and what they undid. Usage stays, since it was spent."""
    events = all_events(chunks)
    rewound = rewound_ids(events)
    return [event for event in events if event.kind != REWIND and (event.id not in rewound or event.kind == USAGE)]


def all_events(chunks: Iterable[Chunk]) -> list[Event]:
    """Return each event once, with every result's status on the call that it answers.

    An event that comes again keeps its first place and takes the later content, as when usage grows.
    """
    events = {event.id: event for chunk in chunks for event in chunk.events}
    for result in list(events.values()):
        if result.answers is not None and (call := events.get(result.answers)):
            events[call.id] = structs.replace(call, exit=result.exit, failed=result.failed)
    return [event for event in events.values() if event.text or event.kind != OUTPUT]
