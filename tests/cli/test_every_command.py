"""What must hold for every operation, including those that are added later."""

import typing

import pytest
from msgspec import Struct

from cli import output
from cli.failure import Help
from cli.parsing import parse
from peer.api.operation import operations, tools


@pytest.mark.parametrize("name", sorted(name for name, one in operations().items() if one.group))
def test_it_explains_itself(name):
    with pytest.raises(Help, match=f"usage: peer {name}"):
        parse([*name.split(), "--help"])
    assert operations()[name].description.splitlines()[0].endswith((".", "?"))


def test_every_result_can_be_printed():
    output._load_views()
    shown = [*(one for one in operations().values() if one.group), *tools().values()]
    hints = [typing.get_type_hints(one.function)["return"] for one in shown]
    results = {kind for hint in hints for kind in typing.get_args(hint) or [hint] if issubclass(kind, Struct)}

    assert len(results) > 20 and results <= output._views.keys()
