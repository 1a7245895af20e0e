"""The rules of docs/architecture.md that `lint-imports` cannot check."""

import ast
import pkgutil
from importlib import import_module
from pathlib import Path
from typing import get_args

import pytest

import peer
from peer.runtime import registry
from peer.runtime.machine import Service
from peer.runtime.operation import Access, Group, operation, operations

ROOT = Path(peer.__file__).parents[1]
STORAGE = {"machine": {"store", "log", "replica", "log_path"}, "view": {"store", "db"}}


def uses_of_storage(source):
    """Return each expression that takes the log or the index from a machine or a view."""
    nodes = list(ast.walk(ast.parse(source)))
    rosters = [call.args[0] for call in nodes if isinstance(call, ast.Call) and ast.unparse(call.func) == "Machines.of"]
    uses = []
    for node in nodes:
        if isinstance(node, ast.Attribute) and node not in rosters:
            owner = ast.unparse(node.value).rpartition(".")[2].lstrip("_")
            if node.attr in STORAGE.get(owner, ()):
                uses.append(ast.unparse(node))
    return uses


def test_a_use_of_storage_is_recognised():
    source = "call.machine.log.append(view.db, self._machine.store, Machines.of(machine.replica), view.projects)"
    assert sorted(uses_of_storage(source)) == ["call.machine.log", "self._machine.store", "view.db"]


@pytest.mark.parametrize("layer", ["peer/features", "peer/interfaces", "cli/views"])
def test_only_peer_memory_touches_the_log_and_the_index(layer):
    paths = [path for path in (ROOT / layer).rglob("*.py") if "frontend" not in path.parts]
    uses = {str(path.relative_to(ROOT)): uses_of_storage(path.read_text()) for path in paths}
    assert paths
    assert {path: found for path, found in uses.items() if found} == {}


@pytest.fixture(scope="module")
def modules():
    names = [module.name for module in pkgutil.walk_packages(peer.__path__, "peer.")]
    return [import_module(name) for name in names if not name.startswith(("peer.agents.", "peer.runtime."))]


def test_every_feature_is_listed():
    features = pkgutil.iter_modules(import_module("peer.features").__path__)
    assert sorted(registry.FEATURES) == [feature.name for feature in features]


def test_every_module_that_is_found_by_its_name_is_in_a_listed_package(modules):
    names = [module.__name__.rpartition(".") for module in modules]
    parts = get_args(registry.Part)
    packages = {package for package, _, name in names if name in parts or name.endswith("_operations")}
    assert packages == set(registry.PACKAGES)


def test_every_service_with_background_work_is_listed(modules):
    values = [value for module in modules for value in vars(module).values() if isinstance(value, type)]
    working = {value for value in values if issubclass(value, Service) and value.run is not Service.run}
    assert working
    assert working <= set(registry.services())


@pytest.mark.parametrize("folder", ["cli/views/features", "tests/peer/features"])
def test_views_and_tests_are_named_after_their_features(folder):
    names = {path.stem for path in (ROOT / folder).iterdir() if not path.name.startswith("__")}
    assert names <= set(registry.FEATURES)


def test_an_operation_cannot_take_the_name_of_another():
    async def search(call):
        """Search."""

    assert "search" in operations()
    with pytest.raises(ValueError, match="Two operations"):
        operation("search", Group.RECALL)(search)


def test_an_operation_for_the_person_cannot_be_opened_to_agents():
    with pytest.raises(ValueError, match="person alone"):
        operation("anything", Group.PRIVACY, Access.ADMIN, for_agents=True)
