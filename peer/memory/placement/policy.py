"""From a place to its audience, by the rules and exclusions as they are at one moment."""

import re
from collections.abc import Collection, Sequence
from copy import copy
from functools import reduce
from operator import and_
from pathlib import Path, PurePosixPath

from msgspec import structs

from crdt.entry import LOCAL
from crdt.keys import DeviceId
from crdt.secrets import Fingerprint
from crdt.sessions import Place
from index.core.machines import Machines
from peer.memory.placement.audience import EXCLUDED, IN_DOUBT, OWN_MACHINES, Audience
from peer.memory.placement.folders import KnownFolders, folders_matching
from peer.memory.placement.rules import CATCH_ALL, MASKED, Rule, rule_for
from peer.memory.project_patterns import ProjectPatterns, is_folder_pattern

_ON_ANOTHER_MACHINE = re.compile(r"([0-9a-f]{64}):(.*)", re.S)  # a root of the form DEVICE:FOLDER


class Policy:
    """Any thread may use one. A place lies on this machine unless its `author` is given."""

    def __init__(
        self,
        rules: Collection[Rule] | None,
        exclusions: tuple[str, ...],
        machines: Machines,
        secrets: Sequence[Fingerprint],
        folders: KnownFolders,
    ) -> None:
        """`rules` is None if the person has never made one. Everything then goes to their own machines."""
        self.is_active = rules is not None or bool(exclusions)
        self.rules = _with_inherited(list(rules or ()), machines)
        self.machines = machines
        self.folders = folders
        self.my_keys = machines.keys_of(machines.me)
        self._exclusions = exclusions
        self._excluded = ProjectPatterns(exclusions)
        self._secrets = secrets
        self._heeds_doubt = True

    def without_doubt(self) -> "Policy":
        """Return the policy for judging what was sent long ago, by what the person has surely asked for.

        A folder that has gone since is no reason to erase. Nor is a rule that does not mention one's own machines.
        """
        policy = copy(self)
        policy.rules = [structs.replace(rule, own_machines=rule.own_machines is not False) for rule in self.rules]
        policy._heeds_doubt = False
        return policy

    def with_rule(self, rule: Rule) -> "Policy":
        """Return the policy as it would be with one more rule."""
        rules = [other for other in self.rules if other.key != rule.key]
        return Policy([*rules, rule], self._exclusions, self.machines, self._secrets, self.folders)

    def private_folders(self) -> list[str]:
        """Return the folders on this machine that a rule or an exclusion keeps private by their path."""
        restricting = [rule for rule in self.rules if rule.restricts]
        patterns = [*self._exclusions, *(rule.pattern for rule in restricting)]
        folders = [rule.folder for rule in restricting if rule.folder and rule.device in self.my_keys]
        return folders + [path for pattern in filter(is_folder_pattern, patterns) for path in folders_matching(pattern)]

    def rule_for(self, place: Place, author: DeviceId | None = None) -> Rule | None:
        place, keys = self._located(place, author)
        return rule_for(self.rules, place, keys, self._secrets)

    def audience(self, place: Place, author: DeviceId | None = None) -> Audience:
        """Return how far something written on purpose, such as a note, may go. Exclusions are for capture alone."""
        return self._decide(place, author, captured=False)

    def capture_audience(self, place: Place, author: DeviceId | None = None) -> Audience:
        return self._decide(place, author, captured=True)

    def singles_out(self, place: Place, author: DeviceId | None = None) -> bool:
        """Say whether a place is kept private by an exclusion, or by a rule that is not for everything."""
        rule = self.rule_for(place, author)
        return self._excluded.cover(place) or bool(rule and rule.restricts and rule.pattern != CATCH_ALL)

    def _decide(self, place: Place, author: DeviceId | None, *, captured: bool) -> Audience:
        if not self.is_active:
            return OWN_MACHINES
        place, keys = self._located(place, author)
        is_here = keys == self.my_keys
        rule = rule_for(self.rules, place, keys, self._secrets)
        forms = [place]
        known = self.folders.holding(place.root) if is_here else None
        if known and place.missing and not place.remote and not _is_own_rule(rule):
            forms = [structs.replace(known.place, cwd=place.cwd)]  # what was there before it went missing
        if is_here:
            forms += self.folders.earlier_forms(forms[0])
        if captured and any(map(self._excluded.cover, [place, *forms])):
            return EXCLUDED
        if rule and _is_own_rule(rule):
            return rule.audience
        audience = reduce(and_, (self._by_rules(form, keys) for form in forms))
        may_be_renamed = bool(known and known.in_doubt and known.place.root == place.root and self._is_private_lost())
        may_be_doubted = self._heeds_doubt and audience.widest != LOCAL
        return IN_DOUBT if may_be_doubted and (may_be_renamed or self._may_be_private(forms[0], captured)) else audience

    def _by_rules(self, place: Place, keys: Collection[DeviceId]) -> Audience:
        rule = rule_for(self.rules, place, keys, self._secrets)
        return rule.audience if rule else OWN_MACHINES

    def _is_private_lost(self) -> bool:
        return any(map(self.singles_out, self.folders.lost()))

    def _may_be_private(self, place: Place, captured: bool) -> bool:
        """Say whether too little is known of a place to rule out that a rule or an exclusion keeps it private."""
        exclusions = self._exclusions if captured else ()
        if exclusions and MASKED.search(f"{place.root} {place.remote}"):
            return True
        if not place.missing or place.remote:
            return False
        by_path_alone = [rule.names_only_a_folder for rule in self.rules if rule.restricts]
        by_path_alone += map(is_folder_pattern, exclusions)
        # A path from this home can be compared with the paths in rules. One from another machine cannot.
        is_comparable = PurePosixPath(place.root).is_relative_to(Path.home())
        return not all(by_path_alone) if is_comparable else bool(by_path_alone)

    def _located(self, place: Place, author: DeviceId | None) -> tuple[Place, set[DeviceId]]:
        """Return a place as its own machine would give it, and that machine's keys."""
        if elsewhere := _ON_ANOTHER_MACHINE.fullmatch(place.root):
            author = bytes.fromhex(elsewhere[1])
            place = structs.replace(place, root=elsewhere[2], cwd=elsewhere[2])
        if author is None or author in self.my_keys:
            return place, self.my_keys
        return place, self.machines.keys_of(author)


def _is_own_rule(rule: Rule | None) -> bool:
    """Say whether a rule was made for this very project. Such a rule settles any doubt."""
    return bool(rule and not rule.pattern)


def _with_inherited(rules: list[Rule], machines: Machines) -> list[Rule]:
    """Add the local rules of other keys with this machine's name. It may be one of them, set up afresh."""
    name = machines.name(machines.me)
    namesakes = {key for key in machines.own - machines.keys_of(machines.me) if machines.name(key) == name}
    named_here = {rule.folder for rule in rules if rule.device in machines.keys_of(machines.me)}
    inherited = [rule for rule in rules if rule.space == LOCAL and rule.device in namesakes]
    return rules + [structs.replace(rule, device=machines.me) for rule in inherited if rule.folder not in named_here]
