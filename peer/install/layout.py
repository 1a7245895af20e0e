"""From an agent's declared wiring to files and values on this machine."""

import json
import os
import re
import shlex
import shutil
import sysconfig
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from string import Template
from typing import Any

from crdt.errors import PeerError
from peer import agents
from peer.agents.wiring import Part, Role, Wiring
from peer.install.guidance import guidance
from peer.install.ledger import Installation

_PLACEHOLDER = re.compile(r"\{(\w+)\}")


def own_executable(environment: Mapping[str, str]) -> Path:
    """Return an absolute path, since an editor's PATH is not the shell's. A link on the PATH outlives upgrades."""
    script = Path(sysconfig.get_path("scripts"), "peer")
    found = shutil.which("peer", path=environment.get("PATH", ""))
    if found and (not script.exists() or script.samefile(found)):
        return Path(found).absolute()
    if not script.exists():
        raise PeerError("The `peer` executable cannot be found.", hint="Put it on the PATH.")
    return script


def wiring_of(name: str) -> Wiring:
    agent = agents.load(name)
    if not agent.wiring:
        raise PeerError(f"{agent.title} has nothing to wire. Its sessions are captured all the same.")
    return agent.wiring


def _listed(paths: str | tuple[str, ...]) -> tuple[str, ...]:
    return (paths,) if isinstance(paths, str) else paths


def variables_of(wiring: Wiring, environment: Mapping[str, str]) -> dict[str, str]:
    paths = [*wiring.home, *(path for part in (*wiring.parts, *wiring.project_parts) for path in _listed(part.path))]
    names = {name for path in paths for name in Template(path).get_identifiers()}
    return {name: environment[name] for name in sorted(names) if environment.get(name)}


def candidates(paths: Iterable[str], variables: Mapping[str, str], base: Path = Path()) -> list[Path]:
    """Return the paths that can be meant, the likeliest first: named by a variable, then those that exist."""
    named: list[Path] = []
    usual: list[Path] = []
    for template in map(Template, paths):
        if all(name in variables for name in template.get_identifiers()):
            path = (base / Path(template.substitute(variables)).expanduser()).absolute()
            (named if template.get_identifiers() else usual).append(path)
    return sorted(named or usual, key=lambda path: not os.path.lexists(path))


def homes_of(wiring: Wiring, environment: Mapping[str, str]) -> list[Path]:
    homes = candidates(wiring.home, variables_of(wiring, environment))
    return [home for home in homes if home.is_dir()] if wiring.every_home else homes[:1]


def is_present(wiring: Wiring, environment: Mapping[str, str]) -> bool:
    on_path = any(shutil.which(program, path=environment.get("PATH", "")) for program in wiring.programs)
    return any(on_path or home.is_dir() for home in homes_of(wiring, environment))


@dataclass
class Layout:
    installation: Installation
    data_folder: Path

    @cached_property
    def wiring(self) -> Wiring:
        return wiring_of(self.installation.agent)

    @property
    def parts(self) -> tuple[Part, ...]:
        return self.wiring.project_parts if self.installation.project else self.wiring.parts

    @property
    def wanted(self) -> list[tuple[Path, Part]]:
        chosen = (part for part in self.parts if part.role in self.installation.roles)
        return [(path, part) for part in chosen for path in self.paths(part)[:1]]

    def held_back(self) -> str:
        """Return what the person must do before the agent runs the hooks, if anything."""
        one = self.installation
        if Role.HOOKS not in one.roles or not self.wiring.held_back:
            return ""
        return self.wiring.held_back(Path(one.home), Path(one.project) if one.project else None)

    def paths(self, part: Part) -> list[Path]:
        base = Path(self.installation.project or self.installation.home)
        return candidates(_listed(part.path), self.installation.variables, base)

    def fill(self, value: Any) -> Any:
        """Replace placeholders. A tuple of paths stands for the text of those files."""
        if isinstance(value, str):
            if (whole := _PLACEHOLDER.fullmatch(value)) and whole[1] in self._values:
                return self._values[whole[1]]
            return _PLACEHOLDER.sub(lambda found: str(self._values.get(found[1], found[0])), value)
        if isinstance(value, Mapping):
            return {name: self.fill(member) for name, member in value.items()}
        if isinstance(value, tuple) and value and isinstance(value[0], Path):
            return self.fill("\n".join(path.read_text("utf-8") for path in value))
        return type(value)(map(self.fill, value)) if isinstance(value, list | tuple) else value

    @cached_property
    def _values(self) -> dict[str, object]:
        peer = [self.installation.executable]
        if self.data_folder != Path.home() / ".peer":  # agents do not pass the variable on
            peer = ["/usr/bin/env", f"PEER_HOME={self.data_folder}", *peer]
        hook = [*peer, "hook", self.installation.agent]
        return {
            "program": peer[0],
            "arguments": [*peer[1:], "mcp"],
            "argv": [*peer, "mcp"],
            "peer": shlex.join(peer),
            "hook": shlex.join(hook),
            "hook_json": json.dumps(hook),
            "home": self.installation.home,
            "project": self.installation.project,
            "guidance": guidance(),
        }
