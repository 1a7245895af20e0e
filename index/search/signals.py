"""The one place where what is known about a hit, apart from its text, changes its score and marks."""

from collections.abc import Callable

from index.reader import Index
from index.search.request import Hit, Request

# A signal sees all the leading hits before they are sorted and cut. It multiplies `score` and appends to `marks`;
# it may also add or remove hits.
Signal = Callable[[Index, Request, list[Hit]], None]

SIGNALS: list[Signal] = []
