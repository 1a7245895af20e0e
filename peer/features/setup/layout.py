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
from peer.features.setup.guidance import guidance
from peer.features.setup.ledger import Installation

_PLACEHOLDER = re.compile(r"\{(\w+)\}")


def own_executable(environment: Mapping[str, str]) -> Path:
    """Return the absolute path of `peer`, since an editor's PATH is not the shell's.

    A link on the PATH is preferred to the script itself, because it outlives upgrades.
    """
    script = Path(sysconfig.get_path("scripts"), "peer")
    on_path = shutil.which("peer", path=environment.get("PATH", ""))
    if on_path and (not script.exists() or script.samefile(on_path)):
        return Path(on_path).absolute()
    if not script.exists():
        raise PeerError("The `peer` executable cannot be found.", hint="Put it on the PATH.")
    return script


def wiring_of(name: str) -> Wiring:
    agent = agents.load(name)
    if not agent.wiring:
        raise PeerError(f"{agent.title} has nothing to wire. Its sessions are captured all the same.")
    return agent.wiring


def _as_tuple(paths: str | tuple[str, ...]) -> tuple[str, ...]:
    return (paths,) if isinstance(paths, str) else paths


def variables_of(wiring: Wiring, environment: Mapping[str, str]) -> dict[str, str]:
    """Return the environment variables that are set and that choose where an agent's files are."""
    paths = list(wiring.home)
    for part in *wiring.parts, *wiring.project_parts:
        paths += _as_tuple(part.path)
    names = {name for path in paths for name in Template(path).get_identifiers()}
    return {name: environment[name] for name in sorted(names) if environment.get(name)}


def candidates(paths: Iterable[str], variables: Mapping[str, str], base: Path = Path()) -> list[Path]:
    """Return the paths that templates give, existing ones first. Paths named by a variable replace the others."""
    named: list[Path] = []
    usual: list[Path] = []
    for template in map(Template, paths):
        if all(name in variables for name in template.get_identifiers()):
            path = (base / Path(template.substitute(variables)).expanduser()).absolute()
            if template.get_identifiers():
                named.append(path)
            else:
                usual.append(path)
    return sorted(named or usual, key=lambda path: not os.path.lexists(path))


def homes_of(wiring: Wiring, environment: Mapping[str, str]) -> list[Path]:
    """Return an agent's home folder, or all that exist if it can have several."""
    homes = candidates(wiring.home, variables_of(wiring, environment))
    return [home for home in homes if home.is_dir()] if wiring.every_home else homes[:1]


def is_present(wiring: Wiring, environment: Mapping[str, str]) -> bool:
    """Say whether an agent seems to be installed."""
    on_path = any(shutil.which(program, path=environment.get("PATH", "")) for program in wiring.programs)
    return any(on_path or home.is_dir() for home in homes_of(wiring, environment))


@dataclass
class Layout:
    """The files that one installation's parts go in, and the values of their placeholders."""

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
        """The parts that the installation's roles call for, each with its file."""
        chosen = (part for part in self.parts if part.role in self.installation.roles)
        return [(path, part) for part in chosen for path in self.paths(part)[:1]]

    def hooks_blocked(self) -> str:
        """Return what the person must do before the agent runs the hooks, if anything."""
        installation = self.installation
        if Role.HOOKS not in installation.roles or not self.wiring.hooks_blocked:
            return ""
        project = Path(installation.project) if installation.project else None
        return self.wiring.hooks_blocked(Path(installation.home), project)

    def paths(self, part: Part) -> list[Path]:
        """Return every file that a part may be in, the likeliest first."""
        base = Path(self.installation.project or self.installation.home)
        return candidates(_as_tuple(part.path), self.installation.variables, base)

    def fill(self, value: Any) -> Any:
        """Return a value with its placeholders replaced. A tuple of paths stands for the text of those files."""
        if isinstance(value, str):
            whole = _PLACEHOLDER.fullmatch(value)
            if whole and whole[1] in self._values:
                return self._values[whole[1]]
            return _PLACEHOLDER.sub(lambda match: str(self._values.get(match[1], match[0])), value)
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
