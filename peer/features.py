"""Finding the parts of each feature: a subpackage may hold `service.py`, `operations.py` and `tools.py`."""

from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType


@cache
def load_all(*parts: str) -> list[ModuleType]:
    found = (path for part in parts for path in sorted(Path(__file__).parent.glob(f"*/{part}.py")))
    return [import_module(f"peer.{path.parent.name}.{path.stem}") for path in found]
