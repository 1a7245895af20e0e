"""Where each text may be and must be, by Peer's promises alone. It imports nothing of Peer.

Every text is a unique marker. It has copies in spaces, and a sync hands a copy to another member of its space. A copy
is not `certain` if Peer is free to leave it out, as when it cannot tell what a folder is.
"""

from dataclasses import dataclass, field
from fnmatch import fnmatch

LOCAL = "local"
PERSONAL = "personal"
OWNERS = {"laptop": "me", "desktop": "me", "mate": "mate", "work": "employer"}
ADMINS = {"team": {"laptop", "desktop"}, "corp": {"work"}}


@dataclass(frozen=True)
class Project:
    name: str
    remote: str = ""
    is_repository: bool = True
    formerly: "Project | None" = None  # a plain folder has no identity, so renaming it makes another project


@dataclass(eq=False)
class Folder:
    machine: str
    name: str
    project: Project
    exists: bool = True


@dataclass(frozen=True)
class Rule:
    number: int  # later rules have higher numbers
    space: str | None  # None for a rule that was removed
    only: bool = False


@dataclass(eq=False)
class Copy:
    space: str  # a shared space, LOCAL, or a person, who stands for their own machines
    sender: str
    certain: bool
    holders: set[str]
    asked_for: bool = False  # by the recording machine, which is not in the space
    erased: bool = False  # its holders have it until they next all sync


@dataclass(eq=False)
class Subject:
    """A session, a note or a saved session: what `peer forget` takes."""

    id: str
    start: Folder
    parent: "Subject | None" = None  # of a subagent, a fork, a promoted note or a saved session
    goes_with_parent: bool = False  # when the parent is forgotten
    folders: set[Folder] = field(default_factory=set)  # all that it and its subagents have touched
    family: set[Folder] = field(default_factory=set)  # the same for all its forks too, who share this set
    forgotten_on: set[str] = field(default_factory=set)  # the machines that have heard of it

    def touch(self, folders):
        self.folders |= folders
        self.family |= folders


@dataclass(eq=False)
class Text:
    marker: str
    kind: str  # "turn", "summary", "title", "note" or "save"
    subject: Subject
    recorder: str
    folders: set[Folder]  # it goes no further than any of these; the texts of one turn share one set
    related: set[Folder] = field(default_factory=set)  # Peer is free to hold it back for any of these too
    quotes: list["Text"] = field(default_factory=list)  # it goes no further than any of these
    copies: list[Copy] = field(default_factory=list)
    awaited_in: dict[str, bool] = field(default_factory=dict)  # spaces to be reached by relay, and whether certainly
    is_replaced: bool = False  # by a later wording

    def live(self):
        return [copy for copy in self.copies if not copy.erased]

    def spaces(self, *, certain=False):
        copied = {copy.space for copy in self.live() if copy.certain or not certain}
        return copied if certain else copied | set(self.awaited_in)

    def may_be_on(self, machine):
        return any(machine in copy.holders for copy in self.copies)

    def must_be_on(self, machine):
        if self.is_replaced or self.subject.forgotten_on:
            return False
        return any(machine in copy.holders and copy.certain for copy in self.live())

    def loosen(self):
        for copy in self.copies:
            copy.certain = False
        self.awaited_in = dict.fromkeys(self.awaited_in, False)


class Model:
    def __init__(self, desktop_in_team, excluded):
        self.members = {
            "me": {"laptop", "desktop"},
            "mate": {"mate"},
            "employer": {"work"},
            "team": {"laptop", "mate", "desktop"} if desktop_in_team else {"laptop", "mate"},
            "corp": {"laptop", "work"},
        }
        self.excluded = excluded  # the projects that every machine's settings exclude
        self.rules = {machine: {} for machine in OWNERS}  # as each machine knows them, by project or pattern
        self.texts = []
        self.departed_from = set()  # spaces that have a former member
        self._rules_made = 0

    def own_machines(self, machine):
        """Return a machine and those that it is still paired with."""
        paired = self.members[OWNERS[machine]]
        return paired if machine in paired else {machine}

    def deciding_key(self, machine, project):
        """Return the project or the pattern whose rule counts for a project, or None."""
        keys = [key for key, rule in self.rules[machine].items() if rule.space]
        patterns = [key for key in keys if isinstance(key, str) and fnmatch(project.remote, key)]
        return project if project in keys else next(iter(patterns), None)

    def _spaces_of(self, machine, project):
        person = OWNERS[machine]
        key = self.deciding_key(machine, project)
        if key is None:
            return self._spaces_of(machine, project.formerly) if project.formerly else {person}
        rule = self.rules[machine][key]
        if rule.space == LOCAL:
            return set()
        if rule.space == PERSONAL:
            return {person}
        return {rule.space} if rule.only else {person, rule.space}

    def _narrowest(self, machine, folders):
        return set.intersection(*(self._spaces_of(machine, folder.project) for folder in folders))

    def _touches_excluded(self, folders):
        return any(folder.project in self.excluded for folder in folders)

    def _is_in_doubt(self, machine, folders):
        """Say whether a machine may be unable to tell what one of some folders is."""
        if any(not folder.exists or folder.project.formerly for folder in folders):
            return True
        elsewhere = [folder for folder in folders if folder.machine != machine]
        return bool(elsewhere) and len(folders) > 1

    def allowed(self, machine, text):
        """Return the spaces that a machine's rules allow a text in."""
        if text.kind not in ("note", "save") and self._touches_excluded(text.folders):
            return set()
        return self._narrowest(machine, text.folders)

    def owed(self, machine, text):
        """Return the spaces that a machine has no reason to keep a text from."""
        folders = text.folders | text.related
        if text.kind in ("note", "save") and text.subject.parent:  # also by the turns that its session has had since
            folders |= text.subject.parent.family
        is_copied = text.subject.start.machine != text.recorder
        if is_copied or self._is_in_doubt(machine, folders) or self._touches_excluded(folders):
            return set()
        return self._narrowest(machine, folders)

    def record(self, text):
        """Place a text that its machine has just captured or written."""
        machine = text.recorder
        self.texts.append(text)
        is_captured = text.kind not in ("note", "save")
        is_told = machine in text.subject.forgotten_on
        is_excluded = is_captured and self._touches_excluded(text.folders)
        is_known = all(folder.exists and folder.machine == machine for folder in text.folders)
        if is_told or (is_excluded and is_known):
            return
        may_be_left_out = is_captured and self._touches_excluded(text.folders | text.related)
        # A machine need not store a copied transcript's turn if it has received that turn, or if that is forgotten.
        same = (other for other in self.texts if other.marker == text.marker)
        may_be_left_out |= any(other.may_be_on(machine) or other.subject.forgotten_on for other in same)
        text.copies.append(Copy(LOCAL, machine, not may_be_left_out, {machine}))
        self._send(machine, text, self.allowed(machine, text), self.owed(machine, text))

    def record_forked(self, text, original):
        """Place a text that a fork repeats. It goes no further than the first time, and not at all if forgotten."""
        if text.recorder not in original.subject.forgotten_on and original.copies:
            text.quotes = [original]
            self.record(text)
            text.loosen()  # a fork may be stored without what it repeats

    def record_edit(self, text, earlier):
        """Place a note's new wording. It is owed only where the earlier one is, since an edit publishes nothing."""
        was_in = earlier.spaces(certain=True)
        ever_in = {OWNERS[text.recorder]}.union(
            *(other.spaces() for other in self.texts if other.subject is text.subject)
        )
        earlier.is_replaced = True
        self.texts.append(text)
        text.copies.append(Copy(LOCAL, text.recorder, True, {text.recorder}))
        allowed = self.allowed(text.recorder, text)
        self._send(text.recorder, text, allowed & ever_in, self.owed(text.recorder, text) & was_in)

    def _send(self, machine, text, spaces, owed):
        if text.kind == "title":  # it travels with turns, and a later chunk may replace it
            owed = set()
        for quoted in text.quotes:
            if quoted.copies:
                spaces = spaces & quoted.spaces()
                owed = owed & quoted.spaces(certain=True)
        for space in spaces:
            if machine in self.members[space]:
                text.copies.append(Copy(space, machine, space in owed, {machine}))
            else:
                text.awaited_in[space] = space in owed and OWNERS[machine] in owed

    def widen(self, texts, folders):
        """Add folders to a turn whose start is already stored. The start goes no further than the rest."""
        before = {text: self.allowed(text.recorder, text) for text in texts}
        for text in texts:
            text.folders = text.folders | folders
            lost = before[text] - self.allowed(text.recorder, text)
            self._doubt(text.recorder, text)
            for copy in text.live():
                if copy.space in lost and copy.sender in self.members[copy.space]:
                    copy.erased = True
            for space in lost:
                text.awaited_in.pop(space, None)
            if self._touches_excluded(text.folders):
                text.loosen()

    def reconsider(self, texts):
        """Let a machine apply today's rules to a session, as it may when it cannot tell which turn a subagent is of."""
        for text in texts:
            self._doubt(text.recorder, text)

    def _doubt(self, machine, text):
        """Let a machine take back whatever it does not owe."""
        owed = self.owed(machine, text)
        if OWNERS[machine] not in owed:
            owed = {space for space in owed if text.recorder in self.members[space]}  # a relay needs the original
        for copy in text.copies:
            copy.certain &= copy.space == LOCAL or copy.space in owed
        text.awaited_in = {space: certain and space in owed for space, certain in text.awaited_in.items()}

    def _texts_of(self, machine):
        return [text for text in self.texts if OWNERS[text.recorder] == OWNERS[machine] and text.may_be_on(machine)]

    def assign(self, machine, key, space, only=False):
        self._rules_made += 1
        self.rules[machine][key] = Rule(self._rules_made, space, only)
        if space != LOCAL and not only:
            return
        for text in self._texts_of(machine):
            unsent = [copy for copy in text.live() if copy.space != LOCAL and copy.holders == {machine}]
            is_covered = any(self.deciding_key(machine, folder.project) == key for folder in text.folders)
            for copy in unsent:
                is_surely_unsent = copy.space not in self.departed_from
                if is_covered and is_surely_unsent and copy.space not in self.allowed(machine, text):
                    text.copies.remove(copy)
            if unsent:
                self._doubt(machine, text)

    def publish(self, machine, key):
        """Publish the history of the projects that a rule is about."""
        for text in self._texts_of(machine):
            folders = text.subject.folders | text.folders | text.related
            if text.is_replaced or all(self.deciding_key(machine, folder.project) != key for folder in folders):
                continue
            # A save belongs to the project of its checkpoint, which need not be that of its session.
            belongs_to = text.folders | text.related if text.kind == "save" else {text.subject.start}
            is_covered = all(self.deciding_key(machine, folder.project) == key for folder in belongs_to)
            is_owed = is_covered and text.must_be_on(machine) and text.recorder in self.own_machines(machine)
            owed = self.owed(machine, text) if is_owed else set()
            # What another machine has sent already need not be sent again.
            owed -= {
                copy.space for copy in text.copies if copy.space != LOCAL and (copy.sender != machine or copy.erased)
            }
            spaces = {space for space in self.allowed(machine, text) if machine in self.members[space]}
            self._send(machine, text, spaces, owed)

    def withdraw(self, machine):
        for text in self._texts_of(machine):
            allowed = self.allowed(machine, text)
            self._doubt(machine, text)
            takes_original = OWNERS[machine] in text.spaces() - allowed
            for copy in text.live():
                is_for_it = text.recorder == machine and (copy.asked_for or takes_original)
                is_its_own = copy.sender == machine or (is_for_it and copy.sender in self.own_machines(machine))
                if is_its_own and copy.space not in {LOCAL, *allowed} and copy.sender in self.members[copy.space]:
                    copy.erased = True

    def forget(self, machine, subject):
        subject.forgotten_on.add(machine)
        for text in self.texts:
            if text.subject.parent is subject:
                text.loosen()
                if text.subject.goes_with_parent:
                    text.subject.forgotten_on.add(machine)

    def depart(self, machine, spaces):
        for space in spaces:
            if machine in self.members[space]:
                self.members[space].remove(machine)
                self.departed_from.add(space)

    def sync(self, one, other):
        pair = {one, other}
        if pair <= self.members["me"]:
            rules = sorted([*self.rules[one].items(), *self.rules[other].items()], key=lambda item: item[1].number)
            self.rules[one] = dict(rules)
            self.rules[other] = dict(rules)
            for text in self.texts:
                if text.subject.forgotten_on & pair:
                    text.subject.forgotten_on |= pair
        for text in self.texts:
            for copy in text.copies:
                if copy.space != LOCAL and pair <= self.members[copy.space] and pair & copy.holders:
                    copy.holders |= pair
        if pair <= self.members["me"]:
            self._relay(one)
            self._relay(other)

    def _relay(self, machine):
        for text in self._texts_of(machine):
            for space in [space for space in text.awaited_in if machine in self.members[space]]:
                certain = text.awaited_in.pop(space) and space in self.owed(machine, text)
                certain &= not self._has_copied_transcript(machine, text.subject.parent)
                if space in self.allowed(machine, text):
                    text.copies.append(Copy(space, machine, certain, {machine}, asked_for=True))

    def _has_copied_transcript(self, machine, session):
        """Say whether a machine has read a session without its folders, and so cannot tell where all of it may go."""
        recorded = (text.subject for text in self.texts if text.recorder == machine != text.subject.start.machine)
        return session in recorded

    def settle(self):
        """Drop what is erased or forgotten from the machines that can be reached, now that they have all synced."""
        for text in self.texts:
            told = text.subject.forgotten_on
            for copy in text.copies:
                if told:
                    copy.holders -= told
                    copy.certain = False
                if copy.space != LOCAL and (copy.erased or self._can_erase(told, copy)):
                    copy.holders -= self.members[copy.space]
            text.copies = [copy for copy in text.copies if copy.holders]

    def _can_erase(self, machines, copy):
        return bool(machines & self.members[copy.space] & {copy.sender, *ADMINS.get(copy.space, ())})
