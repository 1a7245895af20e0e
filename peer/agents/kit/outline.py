"""Where an agent keeps its sessions: all that a peer needs of it until one of them is found."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from string import Template

from msgspec import Struct

PROJECT = "{project}"


class Outline(Struct, frozen=True, omit_defaults=True):
    """The fields are those of `Agent` and its sources."""

    stores: tuple[str, ...]
    patterns: tuple[str, ...]
    shared_depths: tuple[int | None, ...]
    lists_stores: bool = False
    signs: tuple[str, ...] = ()

    def home_stores(self) -> list[Path]:
        return [Path(store).expanduser() for store in self.stores if store.startswith("~")]

    def stores_in(self, projects: Iterable[str]) -> list[Path]:
        inside = [store for store in self.stores if store.startswith(PROJECT)]
        return [Path(store.replace(PROJECT, project)) for store in inside for project in projects]

    def stores_named_by(self, environment: Mapping[str, str]) -> list[Path]:
        templates = [Template(store) for store in self.stores if store.startswith("$")]
        named = (
            os.path.expanduser(template.substitute(environment))  # noqa: PTH111 (never raises)
            for template in templates
            if all(map(environment.get, template.get_identifiers()))
        )
        return [Path(store) for store in named if store.startswith("/") and "\0" not in store]

    def has_run(self) -> bool:
        homes = *self.home_stores(), *(Path(sign).expanduser() for sign in self.signs)
        return any(map(os.path.isdir, homes))
