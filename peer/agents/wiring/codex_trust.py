"""Checks whether Codex trusts Peer's hooks. Granting that trust is left to the person."""

import json
import re
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from typing import Any

from peer.agents.wiring import setting
from peer.agents.wiring.parts import OWN_COMMAND


def own_hooks(file: Path) -> Iterator[tuple[str, str]]:
    """Yield the key and the hash under which Codex records its trust in each of Peer's hooks."""
    for event, groups in _table(setting(file, "hooks")).items():
        name = re.sub(r"(?<=.)([A-Z])", r"_\1", event).lower()
        for number, group in enumerate(groups if isinstance(groups, list) else ()):
            for position, hook in enumerate(_table(group).get("hooks") or ()):
                if OWN_COMMAND.search(str(_table(hook).get("command"))):
                    identity = {"event_name": name, "hooks": [{"async": False, **hook}]}
                    canonical = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
                    yield f"{file}:{name}:{number}:{position}", f"sha256:{sha256(canonical.encode()).hexdigest()}"


def untrusted(home: Path, project: Path | None) -> str:
    """Return what the person must do before Codex runs Peer's hooks, or "" if it already does."""
    if project and setting(home / "config.toml", "projects", str(project), "trust_level") != "trusted":
        return f"Open Codex in {project}, and trust that folder and then Peer's hooks."
    states = _table(setting(home / "config.toml", "hooks", "state"))
    hooks = own_hooks(project / ".codex/hooks.json" if project else home.resolve() / "hooks.json")
    if all(_table(states.get(key)).get("trusted_hash") == digest for key, digest in hooks):
        return ""
    return "Open Codex, and trust Peer's hooks in its “Hooks need review” dialog."


def _table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
