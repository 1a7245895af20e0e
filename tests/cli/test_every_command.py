"""What must hold for every operation, including those that are added later."""

import typing

import pytest
from msgspec import Struct

from cli.failure import Help
from cli.parsing import parse
from cli.rendering import load_views
from peer.runtime.operation import operations, tools


@pytest.mark.parametrize("name", sorted(name for name, operation in operations().items() if operation.group))
def test_it_explains_itself(name):
    with pytest.raises(Help, match=f"usage: peer {name}"):
        parse([*name.split(), "--help"])
    assert operations()[name].description.splitlines()[0].endswith((".", "?"))


def test_every_result_can_be_printed():
    shown = [*(operation for operation in operations().values() if operation.group), *tools().values()]
    hints = [typing.get_type_hints(operation.function)["return"] for operation in shown]
    results = {kind for hint in hints for kind in typing.get_args(hint) or [hint] if issubclass(kind, Struct)}

    assert len(results) > 20
    assert results <= load_views().keys()
