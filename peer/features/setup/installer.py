"""Bringing agents' files in line with a list of installations."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from msgspec import Struct

from crdt.errors import PeerError
from peer import agents
from peer.agents.wiring import Part, Role
from peer.agents.wiring.config_text import Unusable
from peer.features.setup.config_file import ConfigFile
from peer.features.setup.git_ignore import ignore_rules, is_tracked
from peer.features.setup.layout import Layout, homes_of, is_present, own_executable, variables_of, wiring_of
from peer.features.setup.ledger import Installation, read_ledger, write_ledger


class FileChange(Struct):
    path: str
    roles: list[Role]
    action: str  # created, changed, removed, unchanged or skipped
    problem: str = ""


class AgentChange(Struct):
    agent: str
    title: str
    project: str
    files: list[FileChange]
    advice: str = ""


class InstallReport(Struct):
    agents: list[AgentChange]
    dry_run: bool
    notes: list[str] = []

    @property
    def exit_code(self) -> int:
        return int(any(file.problem for agent in self.agents for file in agent.files))


@dataclass
class FileEdits:
    add: list[Part] = field(default_factory=list)
    remove: list[Part] = field(default_factory=list)


class Installer:
    """Adds Peer to agents' files and takes it out again, and keeps the ledger of both."""

    def __init__(self, data_folder: Path, environment: Mapping[str, str], *, dry_run: bool = False) -> None:
        self.data_folder = data_folder
        self.environment = environment
        self.dry_run = dry_run
        self.ledger = read_ledger(data_folder)

    def present_agents(self) -> list[str]:
        return [agent.name for agent in agents.every() if agent.wiring and is_present(agent.wiring, self.environment)]

    def install(self, names: Collection[str], roles: Collection[Role], project: str = "") -> list[AgentChange]:
        """Wire the named agents, or else each one that is present and was not disabled."""
        for name in names:
            self._require_wirable(name, project)
        chosen = list(dict.fromkeys(names)) or self._default_agents(project)
        new = list(self._installations(chosen, roles, project))
        self._drop_from_ledger({installation.identity for installation in new})
        self.ledger.installations += new
        self.ledger.disabled -= set(names)
        changes = [self._apply(installation) for installation in new]
        for change, installation in zip(changes, new, strict=True):
            layout = Layout(installation, self.data_folder)
            change.advice = layout.hooks_blocked() or layout.wiring.advice
        self._save()
        return changes

    def uninstall(self, names: Collection[str], project: str = "", *, disable: bool = False) -> list[AgentChange]:
        """Unwire the named agents, or else all.

        The ledger may have been lost, so this also looks in the files that this caller would install to.
        """
        chosen = names or [agent.name for agent in agents.every() if agent.wiring]
        leaving = {installation.identity: installation for installation in self._installations(chosen, (), project)}
        for installation in self.ledger.installations:
            if installation.agent in chosen and project in ("", installation.project):
                leaving[installation.identity] = installation
        recorded = {installation.identity for installation in self.ledger.installations}
        self._drop_from_ledger(leaving)
        if disable:
            self.ledger.disabled.update(names)
        changes = []
        for identity, installation in leaving.items():
            change = self._apply(installation)
            # An unusable file is worth reporting only if there is reason to think that Peer is in it.
            unreported = ("unchanged",) if identity in recorded or names else ("unchanged", "skipped")
            change.files = [file for file in change.files if file.action not in unreported]
            if change.files:
                changes.append(change)
            if identity in recorded and any(file.problem for file in change.files):
                self.ledger.installations.append(installation)  # so that another try finds it
        self._save()
        return changes

    def _default_agents(self, project: str) -> list[str]:
        enabled = (name for name in self.present_agents() if name not in self.ledger.disabled)
        return [name for name in enabled if not project or wiring_of(name).project_parts]

    def _require_wirable(self, name: str, project: str) -> None:
        wiring = wiring_of(name)
        title = agents.load(name).title
        if project and not wiring.project_parts:
            raise PeerError(f"{title} cannot be wired for one project only.", hint=f"Run `peer install {name}`.")
        if not homes_of(wiring, self.environment):
            raise PeerError(f"{title} has no folder on this machine yet.", hint="Open it once, then try again.")

    def _installations(self, names: Collection[str], roles: Collection[Role], project: str) -> Iterator[Installation]:
        for name in names:
            wiring = wiring_of(name)
            executable = str(own_executable(self.environment))
            variables = variables_of(wiring, self.environment)
            for home in homes_of(wiring, self.environment):
                yield Installation(name, str(home), executable, sorted(roles), project, variables)

    def _drop_from_ledger(self, identities: Collection[tuple[str, str, str]]) -> None:
        self.ledger.installations = [
            installation for installation in self.ledger.installations if installation.identity not in identities
        ]

    def _apply(self, installation: Installation) -> AgentChange:
        """Add the parts that the ledger wants of this installation, and remove those that no installation wants."""
        layout = Layout(installation, self.data_folder)
        wanted = _with_ignore_rules(layout, layout.wanted) if installation in self.ledger.installations else []
        wanted_by_others = list(self._wanted_by_others(installation))
        edits: dict[Path, FileEdits] = defaultdict(FileEdits)
        for path, part in wanted:
            edits[path].add.append(part)
        possible = [(path, part) for part in layout.parts for path in layout.paths(part)]
        for path, part in reversed(_with_ignore_rules(layout, possible)):
            is_wanted = (path, part) in wanted or (path, part, _keys_of(part, layout)) in wanted_by_others
            if not is_wanted and (path.exists() or str(path) in self.ledger.files):
                edits[path].remove.append(part)
        in_use = {path for path, _ in wanted} | {path for path, _, _ in wanted_by_others}
        files = []
        for path, file_edits in edits.items():
            change = self._edit(path, file_edits, layout, unwired=path not in in_use)
            if change.action != "unchanged" or file_edits.add:
                files.append(change)
        return AgentChange(installation.agent, agents.load(installation.agent).title, installation.project, files)

    def _wanted_by_others(self, installation: Installation) -> Iterator[tuple[Path, Part, object]]:
        """Yield the file, part and keys of all that the other installations need. Agents can share a file."""
        for other in self.ledger.installations:
            if other is not installation:
                layout = Layout(other, self.data_folder)
                for path, part in _with_ignore_rules(layout, layout.wanted):
                    yield path, part, _keys_of(part, layout)

    def _edit(self, path: Path, edits: FileEdits, layout: Layout, *, unwired: bool) -> FileChange:
        roles = sorted({part.role for part in edits.add or edits.remove}, key=list(Role).index)
        try:
            if edits.add and is_tracked(layout.installation.project, path):
                raise Unusable("git tracks it, and Peer's entry holds paths of this machine")
            file = ConfigFile(path, self.data_folder, self.ledger)
            document = file.document()
            for part in edits.remove:
                part.remove(document, layout.fill)
            for part in edits.add:
                part.add(document, layout.fill)
            if document.text != file.text and not self.dry_run:
                file.write(document.text, unwired=unwired)
            if unwired and not self.dry_run:
                file.release()
        except (Unusable, OSError) as error:
            return FileChange(str(path), roles, "skipped", getattr(error, "strerror", None) or str(error))
        return FileChange(str(path), roles, _action(file, document.text))

    def _save(self) -> None:
        if not self.dry_run and (self.ledger.installations or self.ledger.disabled or self.data_folder.exists()):
            write_ledger(self.data_folder, self.ledger)


def _with_ignore_rules(layout: Layout, parts: list[tuple[Path, Part]]) -> list[tuple[Path, Part]]:
    project = layout.installation.project
    return parts + [rule for path, part in parts for rule in ignore_rules(project, path, part.role)]


def _keys_of(part: Part, layout: Layout) -> object:
    """Return where in its file a part goes. One part can go to different places for different projects."""
    return layout.fill(getattr(part, "keys", ()))


def _action(file: ConfigFile, new_text: str) -> str:
    if new_text == file.text:
        return "unchanged"
    if not file.existed:
        return "created"
    return "changed" if new_text else "removed"
