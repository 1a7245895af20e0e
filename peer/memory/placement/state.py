"""What placement remembers on this machine. It holds folders and remotes, and nothing that was said."""

from msgspec import Struct

from crdt.sessions import Place
from peer.memory.local_state import KEEP, MASK, DropWith, Topic


class KnownFolder(Struct, frozen=True, omit_defaults=True):
    """A project's top folder as it was last seen, so that its rule still holds once it is renamed or deleted."""

    place: Place
    earlier: Place | None = None  # the same checkout before its remote was changed
    named: bool = False  # a rule or an exclusion names this very folder
    in_doubt: bool = False  # it appeared while a private folder was missing, and may be that folder renamed


class SessionPlaces(Struct, omit_defaults=True):
    """The projects that a session has worked in, as far as it has been read."""

    position: int = 0  # of the next event
    places: set[Place] = set()  # of all its turns
    delegated: set[Place] = set()  # of its subagents
    turn: set[Place] = set()  # of its latest turn, besides the session's own project
    turn_start: int = 0
    delegating_since: int | None = None  # the start of the latest turn that called a subagent
    calls: dict[int, int] = {}  # the latest calls that were made in other projects, each with the start of its turn
    has_forgotten_turns: bool = False  # it is a fork of a forgotten session, whose projects may be unknown
    first_event: int = 0  # the id of its first event, which a fork of it repeats
    left_out: dict[int, set[Place]] = {}  # by its start, each stored turn that went on into an excluded project
    excluded_prompts: dict[int, set[Place]] = {}  # by event id: what the turn went on to touch


FOLDERS = Topic("placement.folders", KnownFolder, on_forget=MASK, is_spared=True)
SESSIONS = Topic("placement.sessions", SessionPlaces, on_forget=DropWith(lambda key, _: [bytes.fromhex(key)]))
# By the id of their first event: the sessions that begin with it. All but one are forks, whether or not they say so.
BEGINNINGS: Topic[list[bytes]] = Topic(
    "placement.beginnings", list[bytes], on_forget=DropWith(lambda _, subjects: subjects, needs_all=True)
)
RELAYED = Topic("placement.relayed", int, on_forget=KEEP)  # by space: the arrival number of the last request served
