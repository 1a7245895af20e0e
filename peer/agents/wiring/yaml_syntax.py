"""YAML, with its comments, quotes and indentation kept."""

import io
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.util import load_yaml_guess_indent

from peer.agents.wiring.documents import Keys, assign, found_at, with_comments_kept


def load(text: str) -> Any:
    try:
        return YAML(typ="safe", pure=True).load(text)
    except YAMLError as error:
        raise ValueError(str(error)) from error


def _opened(text: str) -> tuple[YAML, Any]:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 1 << 20
    root, indent, dash = load_yaml_guess_indent(text, yaml=yaml)
    if isinstance(root, dict):
        yaml.indent(mapping=dash or indent or 2, sequence=indent or 2, offset=dash or 0)
    yaml.explicit_start = text.startswith("---")
    return yaml, root


def _written(yaml: YAML, root: Any) -> str:
    yaml.dump(root, out := io.StringIO())
    return out.getvalue()


def put(text: str, keys: Keys, value: Any) -> str:
    yaml, root = _opened(text)
    if root is None:
        root = [value] if isinstance(keys[0], int) else {keys[0]: value}
        return f"{text.rstrip()}\n".lstrip() + _written(yaml, root)
    assign(root, keys, value)
    return with_comments_kept(text, _written(yaml, root))


def drop(text: str, keys: Keys) -> str:
    yaml, root = _opened(text)
    del found_at(root, keys[:-1])[keys[-1]]
    return with_comments_kept(text, "" if root == {} else _written(yaml, root))
