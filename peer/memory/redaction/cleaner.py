"""What every text passes through before it is stored or exported."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from msgspec import Struct, structs

from crdt.messages import Speaker
from crdt.secrets import Fingerprint, masked_text
from crdt.sessions import Place
from index.core.project_overrides import Member
from peer.memory.capture_settings import CaptureSettings
from peer.runtime.machine import Machine

if TYPE_CHECKING:
    from peer.memory.redaction.redactor import Redactor

# These identify a project or a session. A folder that merely looks like a token must still name its project.
IDENTIFIERS = Place, Member, Speaker


@dataclass(frozen=True)
class Cleaner:
    """Redacts what looks like a secret, then masks the secrets that were forgotten. Any thread may use one."""

    redactor: "Redactor"
    fingerprints: Sequence[Fingerprint]

    @classmethod
    def of(cls, machine: Machine) -> Self:
        """Return a cleaner for the patterns and the forgotten secrets as they are now."""
        from peer.memory.redaction.redactor import redactor_for  # RE2 is slow to load

        return cls(redactor_for(machine.settings(CaptureSettings).redact), tuple(machine.replica.fingerprints))

    def __call__(self, text: str, evidence: int = 0, *, keep_lines: bool = False) -> str:
        """Return a text without its secrets. With `keep_lines`, every line keeps its number."""
        redacted, _ = self.redactor.redacted(text, evidence, keep_lines=keep_lines)
        return masked_text(redacted, self.fingerprints) if self.fingerprints else redacted

    def values(self, value: Any) -> Any:
        """Return a copy of a value with every string in it cleaned, keys included."""
        return map_texts(value, self)


def map_texts(value: Any, change: Callable[[str], str]) -> Any:
    """Return a copy of a value with every string in it changed, but for those inside `IDENTIFIERS`."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {map_texts(key, change): map_texts(inner, change) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [map_texts(inner, change) for inner in value]
    if isinstance(value, Struct) and not isinstance(value, IDENTIFIERS):
        fields = structs.asdict(value)
        return structs.replace(value, **{name: map_texts(inner, change) for name, inner in fields.items()})
    return value
