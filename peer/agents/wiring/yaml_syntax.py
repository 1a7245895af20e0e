"""Edits YAML, and keeps its comments, quotes and indentation."""

import io
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.util import load_yaml_guess_indent

from peer.agents.wiring.editing import Keys, assign, value_at, with_comments_kept


def load(text: str) -> Any:
    try:
        return YAML(typ="safe", pure=True).load(text)
    except YAMLError as error:
        raise ValueError(str(error)) from error


def _parse_with_style(text: str) -> tuple[YAML, Any]:
    """Return a writer that imitates the text's style, and the parsed text."""
    yaml = YAML()
    yaml.preserve_quotes = True
    yaml.width = 1 << 20
    root, indent, dash = load_yaml_guess_indent(text, yaml=yaml)
    if isinstance(root, dict):
        yaml.indent(mapping=dash or indent or 2, sequence=indent or 2, offset=dash or 0)
    yaml.explicit_start = text.startswith("---")
    return yaml, root


def _dump(yaml: YAML, root: Any) -> str:
    out = io.StringIO()
    yaml.dump(root, out)
    return out.getvalue()


def put(text: str, keys: Keys, value: Any) -> str:
    yaml, root = _parse_with_style(text)
    if root is None:
        root = [value] if isinstance(keys[0], int) else {keys[0]: value}
        return f"{text.rstrip()}\n".lstrip() + _dump(yaml, root)
    assign(root, keys, value)
    return with_comments_kept(text, _dump(yaml, root))


def drop(text: str, keys: Keys) -> str:
    yaml, root = _parse_with_style(text)
    del value_at(root, keys[:-1])[keys[-1]]
    return with_comments_kept(text, "" if root == {} else _dump(yaml, root))
