"""The one list of features and services. They are named as text, and imported only when they are needed.

A listed package takes part through modules with these names:

- `operations.py` and `*_operations.py`: commands and REST routes, with `@operation`
- `tools.py`: MCP tools, with `@tool`
- `hooks.py` and `*_hooks.py`: what agents are told unasked, with `@contributor`
- `checks.py`: lines of `peer doctor`, with `@check`
- `state.py`: local state, with `Topic` and `LocalFiles`
- `guidance.py`: a paragraph of the skill that `peer install` writes
- `endpoints.py`: HTTP routes that are not JSON operations
"""

import pkgutil
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any, Literal

Part = Literal["operations", "tools", "hooks", "checks", "state", "guidance", "endpoints"]

# Each is a package in `peer.features`. Their commands appear in this order under each heading of `peer --help`.
FEATURES = (
    "recall",
    "answers",
    "notes",
    "intentions",
    "documents",
    "messaging",
    "assets",
    "checkpoints",
    "projects",
    "digests",
    "injection",
    "resume",
    "stats",
    "importing",
    "exporting",
    "devices",
    "spaces",
    "forgetting",
    "setup",
    "health",
)

PACKAGES = (
    "peer.memory",
    "peer.memory.placement",
    "peer.memory.integrity",
    "peer.capture",
    "peer.sync",
    "peer.sync.mailbox",
    *(f"peer.features.{name}" for name in FEATURES),
    "peer.interfaces.mcp",
    "peer.interfaces.rest",
    "peer.interfaces.webui",
)

# The background peer starts them in this order.
SERVICES = (
    "peer.memory.indexing.service:Indexing",
    "peer.memory.spaces:Spaces",
    "peer.memory.relay:Relay",
    "peer.memory.alignment:Alignment",
    "peer.memory.uses:RecallCounts",
    "peer.memory.erasure.service:Erasure",
    "peer.memory.redaction.service:Cleaning",
    "peer.memory.integrity.spare_file:SpareFile",
    "peer.memory.integrity.recovery:LostEntries",
    "peer.capture.service:Capture",
    "peer.sync.service:Network",
    "peer.sync.mailbox.service:Mailboxes",
    "peer.features.assets.service:Assets",
    "peer.features.digests.service:Digests",
    "peer.features.documents.service:Documents",
    "peer.features.importing.service:Importing",
    "peer.features.injection.service:Injector",
    "peer.features.messaging.service:Messaging",
    "peer.interfaces.rest.service:RestApi",
    "peer.interfaces.webui.service:WebUi",
)


@cache
def load(part: Part) -> list[ModuleType]:
    """Import one part of every listed package that has it."""
    return [
        import_module(f"{package}.{name}")
        for package in PACKAGES
        for name in _module_names(package)
        if name == part or (part in ("operations", "hooks") and name.endswith(f"_{part}"))
    ]


@cache
def _module_names(package: str) -> list[str]:
    names = (module.name for module in pkgutil.iter_modules(import_module(package).__path__))
    return sorted(names, key=lambda name: (name != "operations", name))


def services() -> list[type[Any]]:
    return [pkgutil.resolve_name(name) for name in SERVICES]
