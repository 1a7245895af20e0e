import re

from tests.support.machines import ROOT


def test_no_pattern_repeats_a_group_possessively():
    """`re` gets those wrong before Python 3.11.5, as on Debian 12. An atomic group around the repeat means the same."""
    sources = [path for package in ("cli", "crdt", "index", "peer") for path in (ROOT / package).rglob("*.py")]
    assert sources
    assert [path for path in sources if re.search(r"\)(?:[*+?]|\{[\d,]+\})\+", path.read_text())] == []
