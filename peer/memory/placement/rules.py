"""The rules that `peer space assign` makes. Only one's own devices can write them."""

import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import PurePosixPath

from msgspec import Struct, structs

from crdt.entry import LOCAL, PERSONAL, SpaceId, derived_subject
from crdt.items import ITEM
from crdt.keys import DeviceId
from crdt.secrets import MIN_SECRET, Fingerprint, masked_text
from crdt.sessions import Place
from index.core.ids import ID_LENGTH
from peer.memory.placement.audience import Audience, is_shared
from peer.memory.project_patterns import ProjectPatterns, is_folder_pattern

RULES_KIND = ITEM + "rules"
RULES = derived_subject("space rules")
CATCH_ALL = "*"
MASKED = re.compile(rf"\*{{{MIN_SECRET},}}")  # where a forgotten secret stood


class Rule(Struct, frozen=True, omit_defaults=True):
    """Sends one project, or all that match a pattern, to a space."""

    space: SpaceId
    time: int
    pattern: str = ""
    remote: str = ""
    root_commit: str = ""
    folder: str = ""
    device: DeviceId = b""  # the machine that the folder is on
    # Whether one's own machines get the project too, even outside the shared space. Release 0.1.0 did not say.
    own_machines: bool | None = None
    space_name: str = ""  # for one's own machines that are not in the space

    @property
    def label(self) -> str:
        return self.pattern or self.remote or self.folder or self.root_commit[:ID_LENGTH]

    @property
    def key(self) -> str:
        """The field that holds the rule. A new rule for the same project or pattern replaces the old one."""
        return self.pattern or self.remote or self.root_commit or f"{self.device.hex()}:{self.folder}"

    @property
    def audience(self) -> Audience:
        if is_shared(self.space):
            return Audience(PERSONAL if self.own_machines else LOCAL, self.space)
        return Audience(self.space)

    @property
    def restricts(self) -> bool:
        """Whether it keeps something from machines that would get it without any rule."""
        return self.audience.private == LOCAL

    @property
    def names_only_a_folder(self) -> bool:
        return is_folder_pattern(self.pattern) if self.pattern else not (self.remote or self.root_commit)

    def covers(self, place: Place, keys: Collection[DeviceId]) -> bool:
        """Say whether the rule is about a place, which lies on the machine with these keys."""
        if self.pattern:
            return self._pattern_covers(place)
        if self.remote and self.remote in (place.remote, place.remote_alias):
            return True
        if self.space == LOCAL:
            return self._may_be_its_project(place, keys)
        return self._is_surely_its_project(place, keys)

    def _pattern_covers(self, place: Place) -> bool:
        pattern = self.pattern
        if self.space != LOCAL:  # a mask must not turn into a wildcard that shares more
            pattern = MASKED.sub(lambda mask: "[*]" * len(mask[0]), pattern)
        return pattern == CATCH_ALL or ProjectPatterns((pattern,)).cover(place)

    def _may_be_its_project(self, place: Place, keys: Collection[DeviceId]) -> bool:
        """Keeping a folder local also keeps all that lies inside it, and its clones that have no remote."""
        if self.root_commit and self.root_commit == place.root_commit and not (self.remote and place.remote):
            return True
        # A folder that is missing here may be the rule's own, in a transcript that was copied from that machine.
        return (self.device in keys or place.missing) and self._holds(place.cwd, place.root, place.main_root)

    def _is_surely_its_project(self, place: Place, keys: Collection[DeviceId]) -> bool:
        """Sharing a folder shares neither another repository inside it, nor one that has taken its place."""
        in_its_folder = self.device in keys and self.folder in (place.root, place.main_root)
        if place.remote:
            # The checkout may have gained a remote since. Another clone of its first commit is another project.
            return in_its_folder and not self.remote and self.root_commit in ("", place.root_commit)
        if self.root_commit:
            return self.root_commit == place.root_commit and (in_its_folder or not self.remote)
        if self.remote or place.root_commit:
            return in_its_folder and not place.missing
        return self.device in keys and self._holds(place.root)

    def _holds(self, *paths: str) -> bool:
        return bool(self.folder) and any(PurePosixPath(path).is_relative_to(self.folder) for path in paths if path)


# Stands for a rule that cannot be read. Unlike `*` itself, this pattern outranks the others.
UNREADABLE = Rule(LOCAL, 0, pattern=CATCH_ALL * 2)


def rule_for(
    rules: Iterable[Rule], place: Place, keys: Collection[DeviceId], secrets: Sequence[Fingerprint] = ()
) -> Rule | None:
    """Return the rule that counts for a place.

    First comes one that keeps a folder inside the project local, then the project's own rule, then patterns, and `*`
    last. Among equals, local wins, then the longest pattern.
    """

    def rank(rule: Rule) -> tuple[int, ...]:
        is_local = rule.space == LOCAL
        is_inside = is_local and not any(rule.covers(structs.replace(form, cwd=form.root), keys) for form in forms)
        return is_inside, not rule.pattern, rule.pattern != CATCH_ALL, is_local, len(rule.pattern), rule.time

    # A rule in which a secret has been masked must still match its project.
    forms = {place, _masked(place, secrets)} if secrets else {place}
    covering = (rule for rule in rules if any(rule.covers(form, keys) for form in forms))
    return max(covering, key=rank, default=None)


def _masked(place: Place, secrets: Sequence[Fingerprint]) -> Place:
    texts = {name: value for name, value in structs.asdict(place).items() if isinstance(value, str)}
    return structs.replace(place, **{name: masked_text(text, secrets) for name, text in texts.items()})
