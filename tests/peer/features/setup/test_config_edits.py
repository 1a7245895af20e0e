"""Edits of configuration files change one value, and can be taken back to the byte."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from peer.agents.wiring import Block, Entry, Item, Role
from peer.agents.wiring.config_text import ConfigText, Unusable

SERVER = {"command": "/opt/my tools/peer", "args": ["mcp"]}
HOOK = {"event": "Prompt", "command": "'/opt/my tools/peer' hook some-agent"}
PARTS = Entry(Role.MCP, "", ("servers", "peer"), SERVER), Item(Role.HOOKS, "", ("hooks",), HOOK)
FILES = [
    (".json", ""),
    (".json", "{}\n"),
    (".json", '{"a": "http://x/*y*/", "hooks": [1]}'),
    (".json", '// top\n{\n\t"servers": { // mine\n\t\t"x": {}, // why\n\t},\n\t"hooks": [],\n\t/* end */\n}\n'),
    (".jsonc", '{\n    "a": 1 // last\n}\n'),
    (".jsonc", '{\n  // "a": 1\n}\n'),
    (".toml", ""),
    (".toml", '# top\nmodel = "x"\n\n[servers.other] # mine\ncommand = "y"\n\n[ui]\ndark = true\n'),
    (".toml", '[[hooks]]\nevent = "Stop" # mine\n\n[servers.a]\nx = 1\n[ui]\ny = 2\n[servers.b]\nx = 2\n'),
    (".toml", 'servers = { other = { command = "y" } }\n'),
    (".yaml", ""),
    (".yaml", "# only a comment\n"),
    (".yml", "# top\nname: 'x'  # quoted\nservers:\n  other:\n    args:\n      - a\nhooks:\n  - event: Stop\n"),
]


def unchanged(value):
    return value


def added(suffix, text, parts=PARTS):
    document = ConfigText(suffix, text, original=text)
    for part in parts:
        part.add(document, unchanged)
    return document


def removed(document, parts=PARTS):
    for part in reversed(parts):
        part.remove(document, unchanged)
    return document.text


@pytest.mark.parametrize(("suffix", "text"), FILES)
def test_parts_go_in_once_and_come_out_again(suffix, text):
    document = added(suffix, text)

    assert document.get(("servers", "peer")) == SERVER
    assert document.get(("hooks",)).count(HOOK) == 1
    assert added(suffix, document.text).text == document.text
    assert removed(document).split() == text.split()


VALUES = st.recursive(
    st.none() | st.integers() | st.text('a"\\/*,]}\n', max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab/*", max_size=2), inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(VALUES, st.lists(VALUES, max_size=2), st.sampled_from([None, 2, "\t"]), st.sampled_from(["", " // c", " /*,*/"]))
def test_any_json_comes_back_byte_for_byte(value, hooks, indent, comment):
    text = json.dumps({"other": value, "hooks": hooks}, indent=indent).replace("\n", f"{comment}\n")

    assert removed(added(".json", text)) == text


def test_comments_around_a_toml_table_outlive_it():
    text = '[servers.peer]\ncommand = "/old/peer"\n\n# about the interface\n[ui]\ndark = true\n'

    assert "# about the interface\n[ui]" in removed(ConfigText(".toml", text))


def test_comments_after_a_yaml_entry_outlive_it():
    text = "servers:\n  peer:\n    command: /old/peer\n# about the interface\nui: dark\n"

    assert removed(ConfigText(".yaml", text)) == "# about the interface\nui: dark\n"


def test_an_empty_yaml_key_is_filled_and_never_left_behind():
    document = added(".yaml", "name: x\nservers:\n")

    assert document.get(("servers", "peer")) == SERVER
    assert removed(document) == "name: x\n"


def test_a_hook_that_someone_put_beside_ours_stays():
    group = {"hooks": [{"command": "/old/peer hook claude"}, {"command": "notify"}]}
    document = ConfigText(".json", json.dumps({"hooks": [group]}))

    assert json.loads(removed(document)) == {"hooks": [{"hooks": [{"command": "notify"}]}]}


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        (".json", '{"a": '),
        (".json", "[1]"),
        (".json", '{"servers": []}'),
        (".json", '{"hooks": {"a": 1}}'),
        (".json", '{"servers": {"peer": {"command": "peer-review"}}}'),
        (".toml", "a = 1\na = 2\n"),
        (".yaml", "a: [\n"),
    ],
)
def test_a_file_of_another_shape_is_refused(suffix, text):
    with pytest.raises(Unusable):
        added(suffix, text)


def test_a_block_is_replaced_and_leaves_the_text_around_it():
    document = added(".md", "# Mine\n", [Block(Role.GUIDANCE, "", "old")])
    document.text += "Also mine\n"
    document = added(".md", document.text, parts := [Block(Role.GUIDANCE, "", "new")])

    assert "new" in document.text
    assert "old" not in document.text
    assert removed(document, parts) == "# Mine\nAlso mine\n"
