"""The rules that decide which space a project's new memory goes to. Only one's own devices can write them."""

import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import PurePosixPath

from msgspec import Struct, structs

from crdt.entry import LOCAL, PERSONAL, SpaceId, derived_subject
from crdt.items import ITEM
from crdt.keys import DeviceId
from crdt.secrets import MIN_SECRET, Fingerprint, masked_text
from crdt.sessions import Place
from peer.capture.patterns import ProjectPatterns

RULES_KIND, RULES = ITEM + "rules", derived_subject("space rules")
CATCH_ALL = "*"
MASKED = re.compile(rf"\*{{{MIN_SECRET},}}")  # where a forgotten secret stood


class Rule(Struct, frozen=True, omit_defaults=True):
    """Names one project by its evidence, or many by a pattern."""

    space: SpaceId
    time: int
    pattern: str = ""
    remote: str = ""
    root_commit: str = ""
    folder: str = ""
    device: DeviceId = b""  # a folder means something only on its own machine

    @property
    def label(self) -> str:
        return self.pattern or self.remote or self.folder or self.root_commit[:12]

    @property
    def key(self) -> str:
        return self.pattern or self.remote or self.root_commit or f"{self.device.hex()}:{self.folder}"

    def covers(self, place: Place, here: Collection[DeviceId]) -> bool:
        """`here` holds the keys of the machine on which the place lies."""
        if self.pattern:
            # A mask must not turn into a wildcard that shares more.
            literal = MASKED.sub(lambda mask: "[*]" * len(mask[0]), self.pattern)
            pattern = self.pattern if self.space == LOCAL else literal
            return pattern == CATCH_ALL or ProjectPatterns((pattern,)).cover(place)
        roots = [PurePosixPath(root) for root in (place.root, place.main_root) if root]
        folders = [str(folder) for root in roots for folder in (root, *root.parents)]
        if (self.remote and self.remote == place.remote) or (
            self.root_commit and self.root_commit == place.root_commit
        ):
            return True
        # Sharing a folder does not share the other repositories inside it; keeping it local does keep them.
        inside = self.space == LOCAL or not (place.remote or place.root_commit or self.remote or self.root_commit)
        return self.device in here and self.folder in (folders if inside else map(str, roots))


def space_by(
    rules: Iterable[Rule], place: Place, here: Collection[DeviceId], secrets: Sequence[Fingerprint] = ()
) -> SpaceId:
    """A project's own rule comes before patterns, and `*` last. Among equals, local wins, then the longest pattern."""

    def rank(rule: Rule) -> tuple[bool, bool, bool, int, int]:
        return not rule.pattern, rule.pattern != CATCH_ALL, rule.space == LOCAL, len(rule.pattern), rule.time

    # A rule in which a secret has been masked still knows its project.
    forms = {place, Place(*(masked_text(text, secrets) for text in structs.astuple(place)))} if secrets else {place}
    best = max((rule for rule in rules if any(rule.covers(form, here) for form in forms)), key=rank, default=None)
    return best.space if best else PERSONAL
