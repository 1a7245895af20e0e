"""Bringing agents' files in line with a list of installations."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from crdt.errors import PeerError
from peer import agents
from peer.agents.wiring import Part, Role
from peer.agents.wiring.documents import Unusable
from peer.install.checkouts import ignoring, is_tracked
from peer.install.files import ConfigFile
from peer.install.layout import Layout, homes_of, is_present, own_executable, variables_of, wiring_of
from peer.install.ledger import Installation, read_ledger, write_ledger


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


class Step(NamedTuple):
    part: Part
    layout: Layout


@dataclass
class Edits:
    add: list[Step] = field(default_factory=list)
    remove: list[Step] = field(default_factory=list)


def _with_ignores(layout: Layout, placed: list[tuple[Path, Part]]) -> list[tuple[Path, Part]]:
    project = layout.installation.project
    return placed + [one for path, part in placed for one in ignoring(project, path, part.role)]


class Installer:
    def __init__(self, data_folder: Path, environment: Mapping[str, str], *, dry_run: bool = False) -> None:
        self.data_folder, self.environment, self.dry_run = data_folder, environment, dry_run
        self.ledger = read_ledger(data_folder)

    def found(self) -> list[str]:
        return [agent.name for agent in agents.every() if agent.wiring and is_present(agent.wiring, self.environment)]

    def install(self, names: Collection[str], roles: Collection[Role], project: str = "") -> list[AgentChange]:
        """Without names, wire each agent that is found and was not disabled."""
        for name in names:
            self._require(name, project)
        found = (name for name in self.found() if name not in self.ledger.disabled)
        chosen = list(dict.fromkeys(names)) or [name for name in found if not project or wiring_of(name).project_parts]
        new = [one for name in chosen for one in self._installations(name, roles, project)]
        replaced = {one.identity for one in new}
        self.ledger.installations = [one for one in self.ledger.installations if one.identity not in replaced] + new
        self.ledger.disabled -= set(names)
        changes = [self._apply(one) for one in new]
        for change, one in zip(changes, new, strict=True):
            change.advice = Layout(one, self.data_folder).held_back() or wiring_of(one.agent).advice
        self._save()
        return changes

    def uninstall(self, names: Collection[str], project: str = "", *, disable: bool = False) -> list[AgentChange]:
        """Also look where this caller would install, since the ledger may have been lost."""
        chosen = names or [agent.name for agent in agents.every() if agent.wiring]
        leaving = {one.identity: one for name in chosen for one in self._installations(name, (), project)}
        for one in self.ledger.installations:
            if one.agent in chosen and project in ("", one.project):
                leaving[one.identity] = one
        recorded = {one.identity for one in self.ledger.installations}
        self.ledger.installations = [one for one in self.ledger.installations if one.identity not in leaving]
        self.ledger.disabled |= set(names) if disable else set()
        changes = []
        for identity, one in leaving.items():
            change = self._apply(one)
            silent = ("unchanged",) if identity in recorded or names else ("unchanged", "skipped")
            change.files = [file for file in change.files if file.action not in silent]
            changes += [change] if change.files else []
            if identity in recorded and any(file.problem for file in change.files):
                self.ledger.installations.append(one)  # so that another try finds it
        self._save()
        return changes

    def _require(self, name: str, project: str) -> None:
        wiring, title = wiring_of(name), agents.load(name).title
        if project and not wiring.project_parts:
            raise PeerError(f"{title} cannot be wired for one project only.", hint=f"Run `peer install {name}`.")
        if not homes_of(wiring, self.environment):
            raise PeerError(f"{title} has no folder on this machine yet.", hint="Open it once, then try again.")

    def _installations(self, name: str, roles: Collection[Role], project: str) -> Iterator[Installation]:
        wiring, executable = wiring_of(name), str(own_executable(self.environment))
        variables = variables_of(wiring, self.environment)
        for home in homes_of(wiring, self.environment):
            yield Installation(name, str(home), executable, sorted(roles), project, variables)

    def _apply(self, installation: Installation) -> AgentChange:
        """Add the parts that the ledger wants of this installation, and remove those that no installation wants."""
        layout = Layout(installation, self.data_folder)
        others = [Layout(one, self.data_folder) for one in self.ledger.installations if one is not installation]
        own = _with_ignores(layout, layout.wanted) if installation in self.ledger.installations else []
        kept = [(path, part, other) for other in others for path, part in _with_ignores(other, other.wanted)]
        edits: dict[Path, Edits] = defaultdict(Edits)
        for path, part in own:
            edits[path].add.append(Step(part, layout))
        possible = _with_ignores(layout, [(path, part) for part in layout.parts for path in layout.paths(part)])
        for path, part in reversed(possible):
            keys = layout.fill(getattr(part, "keys", ()))
            shared = any((path, part) == one[:2] and one[2].fill(getattr(part, "keys", ())) == keys for one in kept)
            if (path, part) not in own and not shared and (path.exists() or str(path) in self.ledger.files):
                edits[path].remove.append(Step(part, layout))
        in_use = {path for path, _ in own} | {path for path, _, _ in kept}
        files = [self._edit(path, one, installation.project, last=path not in in_use) for path, one in edits.items()]
        files = [file for file in files if file.action != "unchanged" or edits[Path(file.path)].add]
        return AgentChange(installation.agent, agents.load(installation.agent).title, installation.project, files)

    def _edit(self, path: Path, edits: Edits, project: str, *, last: bool) -> FileChange:
        roles = sorted({step.part.role for step in edits.add or edits.remove}, key=list(Role).index)
        try:
            if edits.add and is_tracked(project, path):
                raise Unusable("git tracks it, and Peer's entry holds paths of this machine")
            file = ConfigFile(path, self.data_folder, self.ledger)
            document = file.document()
            for part, layout in edits.remove:
                part.remove(document, layout.fill)
            for part, layout in edits.add:
                part.add(document, layout.fill)
            if (changed := document.text != file.text) and not self.dry_run:
                file.write(document.text, last=last)
            if last and not self.dry_run:
                file.release()
        except (Unusable, OSError) as error:
            return FileChange(str(path), roles, "skipped", getattr(error, "strerror", None) or str(error))
        action = "changed" if file.existed and document.text else "removed" if file.existed else "created"
        return FileChange(str(path), roles, action if changed else "unchanged")

    def _save(self) -> None:
        if not self.dry_run and (self.ledger.installations or self.ledger.disabled or self.data_folder.exists()):
            write_ledger(self.data_folder, self.ledger)


class Report(Struct):
    agents: list[AgentChange]
    dry_run: bool
    notes: list[str] = []

    @property
    def exit_code(self) -> int:
        return int(any(file.problem for agent in self.agents for file in agent.files))
