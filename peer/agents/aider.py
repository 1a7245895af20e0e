"""aider: one Markdown file in each project, to which every launch appends."""

import os
import re
import time
from functools import lru_cache
from hashlib import blake2b
from itertools import islice
from pathlib import Path

from peer.agents import Agent, wiring
from peer.agents.kit import tools
from peer.agents.kit.transcript import Change, Transcript
from peer.agents.kit.values import milliseconds
from peer.agents.kit.whole_files import WholeFile, modified_ms, read_bounded

HISTORY = ".aider.chat.history.md"
TYPED, STATUS, REPLY = "#### ", "> ", ""
SEARCH_DEPTH, SEARCH_FOLDERS, SEARCH_SECONDS = 3, 5000, 3600
_NO_PROJECTS = frozenset(("Library", "Applications", "Pictures", "Movies", "Music", "node_modules", "snap"))

_LAUNCH = re.compile(r"\n# aider chat started at (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d) *(?=\n)")
# A run of aider's own lines: group 1 is set for typed lines, and group 2 for status lines.
_SPACED = re.compile(r"\n(?:(#### ).*  (?:\n#### .*  )*$|(> ).*(?<=  )(?:\n> .*  )*$|> )", re.M)
_TRIMMED = re.compile(r"\n(?:(#### ).*(?:\n#### .*)*|(> ).*(?:\n> .*)*)")
_STATUS_END = re.compile(r"\S  (?=\n)")
_PROMPT_COMMANDS = "/ask", "/code", "/architect", "/context", "/help"
_SHELL_COMMANDS = {"!": "", "/run": "", "/test": "", "/git": "git "}
_COMMAND = re.compile(r"(/[a-z][\w-]*(?=\s|$)|!)\s*(.*)", re.S)
_OUTPUT_END = re.compile(r"\n(?:Add(?:ed)? .*output to the chat|Tokens: )")
_NOTICE = re.compile(
    r"^(?:Applied edit to (?P<edit>.+)|Tokens: (?P<tokens>.+)|(?:Main model|Models?): (?P<model>\S+) with "
    r"|Added (?P<read>\S+) to the chat\.?$|(?P<commit>(?:Commit|Removed:) [0-9a-f]{7,40} .*)"
    r"|Running (?P<command>.*[^.\n])$)",
    re.M,
)
_UNITS = {"": 1, "k": 1000, "M": 1_000_000}
_COUNT = re.compile(r"(\d[\d,]{0,14}(?:\.\d{1,3})?)([kM]?) (sent|received|cache hit)")
_FENCED = re.compile(r"^(`{3,})[^`\n]*\n(.*?)^\1 *$", re.M | re.S)
_THINKING = re.compile(r"<(thinking-content-\w+)>.*?(?:</\1>|\Z)", re.S)


def read_history(path: Path, out: Transcript) -> None:
    text = read_bounded(path).decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    whole_lines, _, last_line = text.rpartition("\n")
    if "  \n" in whole_lines and last_line.startswith(("#", ">")) and not last_line.endswith("  "):
        text = f"{whole_lines}\n"  # one of aider's own lines is half written, and would pass for a reply
    before, *launches = _LAUNCH.split(f"\n{text}\n")
    if before.strip() and not _TRIMMED.search(before):
        out.skip("text outside any launch")
    bodies = [before, *launches[1::2]]
    for started, body in zip(["", *launches[::2]], bodies, strict=True):
        pieces = _pieces(body)
        first = next((number for number, (kind, _) in enumerate(pieces) if kind != STATUS), None)
        if first is None:
            continue  # nothing was said
        if first == len(pieces) - 1 and body is bodies[-1] and not text.endswith("\n"):
            continue  # the first line, which goes into the session's id, is still being written
        asked = pieces[first][1].partition("\n")[0] if pieces[first][0] == TYPED else ""
        opening = blake2b(repr((pieces[:first], asked)).encode(), digest_size=4).hexdigest()
        out.session(f"{re.sub('[-:]', '', started).replace(' ', '-')}-{opening}".lstrip("-"))
        out.place(str(path.parent))
        out.time = milliseconds(started or (launches and launches[0])) or modified_ms(path)
        _launch(pieces, out)


def _pieces(body: str) -> list[tuple[str, str]]:
    """Split the text of one launch into typed lines, status lines and replies. Return each with its kind.

    aider ends its own lines in two spaces, which tells them from a reply's lines. An editor may have trimmed those.
    """
    spaced = "  \n" in body
    own_lines = _SPACED if spaced else _TRIMMED
    pieces: list[tuple[str, list[str]]] = []
    done = position = 0  # where the last piece ended, and where the search goes on
    while run := own_lines.search(body, position):
        kind = run[1] or run[2] or STATUS
        position = run.end()
        between = body[done : run.start()]
        if not spaced and kind == TYPED and done and between.strip():  # a heading within a reply
            continue
        if not (run[1] or run[2]):  # older versions mark only the first line of a long notice
            if between or not (closing := _STATUS_END.search(body, position)):
                continue
            position = closing.end()
        if between.strip():
            pieces.append((REPLY, [between.strip()]))
        if between.strip() or not pieces or pieces[-1][0] != kind or kind == TYPED:
            pieces.append((kind, []))
        lines = body[run.start() : position].replace(f"  \n{kind}" if spaced else f"\n{kind}", "\n")
        pieces[-1][1].append(lines.removeprefix("\n").removeprefix(kind).rstrip())
        done = position
    if rest := body[done:].strip():
        pieces.append((REPLY, [rest]))
    return [(kind, "\n".join(parts)) for kind, parts in pieces]


def _launch(pieces: list[tuple[str, str]], out: Transcript) -> None:
    """Record the events of one launch."""
    reply = asked = ""
    running = False  # whether the previous piece ran a command, whose output comes next
    for number, (kind, text) in enumerate(pieces):
        if kind == REPLY:
            reply = _THINKING.sub("", text) if "<thinking-" in text else text
            out.reply(reply, str(number))
        elif kind == STATUS:
            end = 0
            if running:
                match = _OUTPUT_END.search(f"\n{text}")
                end = match.start() if match else len(text)
                out.result(None, text[:end])
            _notices(text[end:], reply, out)
        command = _COMMAND.fullmatch(text) if kind == TYPED else None
        running = False
        if command and command[2] and command[1] in _SHELL_COMMANDS:
            running = True
            out.command(_SHELL_COMMANDS[command[1]] + command[2])
        elif kind == TYPED and (not command or command[1] in _PROMPT_COMMANDS):
            if text.strip() not in ("<blank>", asked):  # aider repeats what follows `/ask`
                out.prompt(command[2] if command else text, str(number))
            asked = command[2] if command else ""


def _notices(text: str, reply: str, out: Transcript) -> None:
    applied = set()
    for notice in _NOTICE.finditer(text):
        kind = notice.lastgroup
        detail = notice[kind or 0]
        if kind == "edit" and detail not in applied:
            applied.add(detail)
            out.edit(_changes(reply, detail) or [(detail, "", "")])
        elif kind == "tokens":
            usage = {
                name: round(float(count.replace(",", "")) * _UNITS[unit])
                for count, unit, name in _COUNT.findall(detail)
            }
            cached = usage.get("cache hit", 0)
            out.usage(usage.get("sent", 0) - cached, usage.get("received"), cached)
        elif kind == "model":
            out.model(detail)
        elif kind == "read":
            out.read(detail)
        elif kind == "commit":
            out.tool("git", detail)
        elif kind == "command":  # one that the model proposed
            out.command(detail)


def _changes(reply: str, path: str) -> list[Change]:
    """Find a file's edits in a reply, in any of aider's formats."""
    changes: list[Change] = []
    file_name = ""
    done = 0
    if "<<<<<<< SEARCH" in reply:
        for block in re.finditer(r"^<{7} SEARCH\n.*?(?:^>{7} REPLACE|\Z)", reply, re.M | re.S):
            file_name = _file_name_above(reply[done : block.start()]) or file_name
            done = block.end()
            if _is_same_file(file_name, path):
                changes += tools.changes_of_replacements(path, block[0])
        return changes
    for block in _FENCED.finditer(reply):
        if block[2].startswith("--- "):
            diffs = re.split(r"^--- .*\n\+\+\+ (.*)\n", block[2], flags=re.M)[1:]
            pairs = zip(diffs[::2], diffs[1::2], strict=True)
            changes += [tools.change_of_diff(path, diff) for name, diff in pairs if _is_same_file(name, path)]
        elif _is_same_file(_file_name_above(reply[done : block.start()]), path):
            changes.append((path, block[2], None))
        done = block.end()
    return changes or [change for change in tools.changes_of_patch(reply) if _is_same_file(change[0], path)]


def _file_name_above(before: str) -> str:
    """Return the file name that stands just above a block of code, if any."""
    lines = [line for line in before.split("\n")[-4:] if line.strip() and not line.startswith(("```", "<"))]
    name = lines[-1].strip("#*`: ") if lines else ""
    return "" if name.endswith(".") else name


def _is_same_file(name: str, path: str) -> bool:
    return bool(name) and (f"/{name}".endswith(f"/{path}") or path.endswith(f"/{name}"))


def _projects(store: Path) -> list[Path]:
    """Return the projects near the top of the home folder, since aider keeps no list of them."""
    if store.name != ".aider" or not store.is_dir():
        return []
    return _search_projects(store.parent, int(time.time() / SEARCH_SECONDS))


@lru_cache(1)
def _search_projects(home: Path, hour: int) -> list[Path]:
    """Search for aider's history files. `hour` is there to make the cached result expire."""
    projects = []
    for folder, subfolders, files in islice(os.walk(home), SEARCH_FOLDERS):
        depth = len(Path(folder).relative_to(home).parts)
        is_leaf = depth == SEARCH_DEPTH or (depth and ".git" in subfolders)
        subfolders[:] = [] if is_leaf else [name for name in subfolders if name[0] != "." and name not in _NO_PROJECTS]
        if HISTORY in files:
            projects.append(Path(folder))
    return projects


WIRING = wiring.Wiring(
    home=("~/.aider",),
    programs=("aider",),
    parts=(
        wiring.guidance_block("peer.md"),
        wiring.Item(wiring.Role.GUIDANCE, "~/.aider.conf.yml", ("read",), "{home}/peer.md"),
    ),
    start=("aider", "--message-file", "{file}"),
    checked=wiring.Checked.CLIENT,
)

AGENT = Agent(
    name="aider",
    title="aider",
    stores=("{project}", "~/.aider", "$AIDER_CHAT_HISTORY_FILE/.."),
    listed_stores=_projects,
    formats=(WholeFile(HISTORY, read_history),),
    wiring=WIRING,
)
