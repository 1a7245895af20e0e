"""What hooks have given each agent session on this machine, and when they ran."""

import re
from collections.abc import Callable
from hashlib import blake2b

from msgspec import Struct

from crdt.sessions import session_subject
from index.core.ids import printed_id
from peer.agents.kit.hook_event import When
from peer.features.injection.audit import AuditFile, Injection
from peer.memory.erasure.recent import RecentErasures
from peer.memory.local_state import KEEP, DropKeys, HasStore, LocalFiles, Topic
from peer.memory.trust import visibility_for
from peer.runtime.call import Interface
from peer.runtime.machine import Machine

_HASH = re.compile("#[0-9a-f]+")


def hashed(text: str) -> str:
    """Return what is stored in place of a text that only has to be recognised again."""
    return "#" + blake2b(text.encode(errors="surrogatepass"), digest_size=16).hexdigest()


class InjectionState(Struct):
    """What one session has been given. `key in state` says whether it has been shown the piece with that key."""

    time: int = 0
    keys: set[str] = set()  # hashed, since a piece's key may quote a path, a command or an error
    owed: When | None = When.START  # the event whose pieces the session has yet to get
    receipt: bool = False  # whether the person has been told that something was injected
    commit: str = ""  # the checkout's, before the last compaction
    scanned: int | None = None  # bytes of the transcript, where only the transcript tells of a compaction

    def __contains__(self, key: object) -> bool:
        return isinstance(key, str) and hashed(key) in self.keys

    def hash_plain_keys(self) -> None:
        """Convert the keys that version 0.1.0 stored as they were."""
        self.keys = {key if _HASH.fullmatch(key) else hashed(key) for key in self.keys}


def _sessions_with_plain_text(log: HasStore) -> set[str]:
    """Return the rows in which version 0.1.0 left a folder's name or a key that is not hashed."""
    states = SESSIONS.all(log)
    return {name for name, state in states.items() if "/" in name or not all(map(_HASH.fullmatch, state.keys))}


async def _erase_audit_texts(machine: Machine) -> None:
    """Erase the injections that may quote something erased, and those into a session that was forgotten."""
    erasures = RecentErasures(machine)
    erased_ids = set(map(printed_id, erasures.subjects))
    injectable = visibility_for(machine, Interface.HOOK)
    could_be_quoted = any(injectable.allows([author]) for author in erasures.authors) or erasures.has_own_entry

    def must_go(injection: Injection) -> bool:
        ids = {reason.id for reason in injection.reasons}
        has_unknown_source = "" in ids
        texts = [injection.text, *(reason.reason for reason in injection.reasons)]
        return (
            not ids.isdisjoint(erased_ids)
            or (has_unknown_source and could_be_quoted)
            or erasures.is_forgotten(session_subject(injection.agent, injection.session))
            or erasures.holds_secret("\n".join(texts))
        )

    AuditFile(AUDIT.path(machine)).erase_texts(must_go)


async def _erase_audit_with_secrets(machine: Machine, holds_secret: Callable[[str], bool]) -> None:
    AuditFile(AUDIT.path(machine)).erase_texts(lambda injection: holds_secret(injection.text))


SESSIONS: Topic[InjectionState] = Topic("hooks.sessions", InjectionState, on_forget=DropKeys(_sessions_with_plain_text))
RUNS = Topic("hooks.runs", int, on_forget=KEEP)  # when each hook last ran, by "AGENT EVENT"
AUDIT = LocalFiles("audit.jsonl", on_forget=_erase_audit_texts, on_new_rules=_erase_audit_with_secrets)
