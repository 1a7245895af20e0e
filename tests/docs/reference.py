"""Writes the pages that are made from the code: `uv run python -m tests.docs.reference`."""

import inspect
import re

import msgspec
import tomlkit

from cli.commands.help import all_commands, help_of
from peer.features.setup.operations import setting_keys
from peer.runtime.operation import Group
from tests.docs import agent_table
from tests.support.machines import ROOT

GENERATED = "<!-- Made from the code by `uv run python -m tests.docs.reference`. -->"

COMMANDS = """# Commands

Words that name no command are a search. With `--json`, a command prints one object that has `"version": 1`; fields may
be added to it later. Results go to standard output and all else to standard error. The exit status is 0 on success and
when nothing matches, 2 for wrong arguments, and otherwise 1. Colour follows the terminal and `NO_COLOR`. A command that
would ask a question refuses when there is no terminal, unless it has `--yes`.

`--project` takes a path, a remote or a short name. An id is taken as it was printed, or shortened, or in quotes. A time
is ISO 8601, local if it has no zone, or a span such as `30m`, `12h`, `3d` or `2w`. A text of `-` is read from standard
input.
"""

SETTINGS = """# Settings

Settings are in `~/.peer/settings.toml`, and take effect without a restart. `peer config` lists them, and
`peer config set TABLE.NAME VALUE` changes one. A file with a mistake is reported and never half applied: until it is
corrected, nothing is captured or recalled.

| Variable | Meaning |
| --- | --- |
| `PEER_HOME` | The data folder, instead of `~/.peer`. It must be on a local disk. |
| `PEER_NAME` | This machine's first name, instead of its host name. |
| `PEER_LISTEN` | Overrides `net.listen`. |
| `PEER_MDNS` | `0` overrides `net.mdns`. |
| `PEER_MODEL` | Overrides `recall.model`. |
| `PEER_HOOK_SECONDS` | A hook's deadline, instead of 0.8. |

The values below are the defaults.
"""


def commands():
    parts = [COMMANDS]
    for group in filter(None, Group):
        parts.append(f"## {group}\n")
        for name in sorted(name for name, command in all_commands().items() if command.group is group):
            text = re.sub(r"\n  (-h, --help|--json) .*|\nsubcommands:(\n .*)*", "", help_of(name))
            text = re.sub(r"\n+options:\s*$", "", re.sub(r"\s+\[(-h|--json)\]", "", text)).rstrip()
            parts.append(f"### peer {name}\n\n```text\n{text}\n```\n")
    return "\n".join(parts)


def settings():
    parts = [SETTINGS]
    for section in dict.fromkeys(setting_keys().values()):
        comments = dict(re.findall(r"^    (\w+): .*  (# .*)$", inspect.getsource(section), re.M))
        values = msgspec.to_builtins(section()).items()
        lines = (
            f"{name} = {tomlkit.item(value).as_string() or '{}'}  {comments.get(name, '')}".rstrip()
            for name, value in values
        )
        about = f"{inspect.cleandoc(section.__doc__)}\n\n" if section.__doc__ else ""
        parts.append(f"## {section.table}\n\n{about}```toml\n[{section.table}]\n" + "\n".join(lines) + "\n```\n")
    return "\n".join(parts)


def pages():
    whole = {ROOT / f"docs/{make.__name__}.md": f"{GENERATED}\n{make()}" for make in (commands, settings)}
    return whole | {agent_table.PAGE: agent_table.page()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
