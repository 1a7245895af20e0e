"""Sessions: chunks of normalised events, and how chunks from any number of machines become one conversation."""

from collections.abc import Iterable
from hashlib import blake2b

from msgspec import Struct, structs

from crdt.entry import derived_subject
from crdt.keys import DeviceId

CHUNK = "session"
RETOLD = "import:"  # begins the `store` of a session as another memory tool kept it. Its transcript replaces that.

PROMPT = "prompt"  # typed by the person, or a subagent's task
REPLY = "reply"
COMMAND = "command"  # `text` is the script
OUTPUT = "output"  # the result of the event that it `answers`
READ = "read"
EDIT = "edit"  # `text` replaced `old`; a file written whole has no `old`
TOOL = "tool"  # any other call; `text` is its name and arguments
COMPACTION = "compaction"
USAGE = "usage"
THINKING = "thinking"  # yielded by readers, never stored


class Tokens(Struct, array_like=True, gc=False):
    """The cost of one model request. `input` leaves out what came from the cache."""

    input: int = 0
    output: int = 0
    cached: int = 0


class Event(Struct, array_like=True, omit_defaults=True, gc=False):
    """One step of a session. Its id is the same wherever the step is copied: in a fork, or on another machine.

    A call is stored when it is made and its result when it comes, so `exit` and `failed` may stand on the output.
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


class Place(Struct, frozen=True, omit_defaults=True):
    """Evidence of which project something belongs to. The index draws the conclusion."""

    root: str = ""  # the checkout's top folder on the author's machine, else the working directory
    remote: str = ""  # host/owner/name, whichever protocol reaches it
    root_commit: str = ""
    main_root: str = ""  # the main checkout, when `root` is a linked worktree
    branch: str = ""
    commit: str = ""
    cwd: str = ""


class Parent(Struct, frozen=True):
    session: str
    relation: str  # fork, subagent or continuation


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


def session_subject(agent: str, session: str) -> bytes:
    return derived_subject(CHUNK, agent, session)


def event_id(identity: str) -> int:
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
    streams = {key: stream for key, stream in streams.items() if not stream[0].store.startswith(RETOLD)} or streams
    for stream in streams.values():
        stream.sort(key=lambda chunk: chunk.position)

    def began(key: tuple[DeviceId, str]) -> tuple[int, DeviceId, str]:
        return next((event.time for chunk in streams[key] for event in chunk.events), 0), *key

    return [chunk for key in sorted(streams, key=began) for chunk in streams[key]]


def conversation(chunks: Iterable[Chunk]) -> list[Event]:
    """Return each event once, with every result's status on the call that it answers.

    An event that comes again keeps its first place and takes the later content, as when usage grows.
    """
    events = {event.id: event for chunk in chunks for event in chunk.events}
    for result in list(events.values()):
        if result.answers is not None and (call := events.get(result.answers)):
            events[call.id] = structs.replace(call, exit=result.exit, failed=result.failed)
    return [event for event in events.values() if event.text or event.kind != OUTPUT]
