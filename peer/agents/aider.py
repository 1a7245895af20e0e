"""aider: one Markdown file in each project, to which every launch appends."""

import os
import re
import time
from functools import lru_cache
from hashlib import blake2b
from itertools import islice
from pathlib import Path

from peer.agents import wiring
from peer.agents.kit import tools
from peer.agents.kit.agent import Agent
from peer.agents.kit.documents import Document, content_of, saved_at
from peer.agents.kit.transcript import Change, Transcript
from peer.agents.kit.values import milliseconds

HISTORY = ".aider.chat.history.md"
TYPED, STATUS, REPLY = "#### ", "> ", ""
SEARCH_DEPTH, SEARCH_FOLDERS, SEARCH_SECONDS = 3, 5000, 3600
_NO_PROJECTS = frozenset(("Library", "Applications", "Pictures", "Movies", "Music", "node_modules", "snap"))

_LAUNCH = re.compile(r"\n# aider chat started at (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d) *(?=\n)")
_SPACED = re.compile(r"\n(?:(#### ).*  (?:\n#### .*  )*$|(> ).*(?<=  )(?:\n> .*  )*$|> )", re.M)
_TRIMMED = re.compile(r"\n(?:(#### ).*(?:\n#### .*)*|(> ).*(?:\n> .*)*)")
_STATUS_END = re.compile(r"\S  (?=\n)")
_ASKING = "/ask", "/code", "/architect", "/context", "/help"
_RUNNING = {"!": "", "/run": "", "/test": "", "/git": "git "}
_COMMAND = re.compile(r"(/[a-z][\w-]*(?=\s|$)|!)\s*(.*)", re.S)
_PRINTED_END = re.compile(r"\n(?:Add(?:ed)? .*output to the chat|Tokens: )")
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
    text = content_of(path).decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    before, *launches = _LAUNCH.split(f"\n{text}\n")
    if before.strip() and not _TRIMMED.search(before):
        out.skip("text outside any launch")
    bodies = [before, *launches[1::2]]
    for started, body in zip(["", *launches[::2]], bodies, strict=True):
        pieces = _pieces(body)
        first = next((number for number, (kind, _) in enumerate(pieces) if kind != STATUS), None)
        if first is None or (first == len(pieces) - 1 and body is bodies[-1] and not text.endswith("\n")):
            continue  # nothing was said, or its first line is still being written
        asked = pieces[first][1].partition("\n")[0] if pieces[first][0] == TYPED else ""
        opening = blake2b(repr((pieces[:first], asked)).encode(), digest_size=4).hexdigest()
        out.session(f"{re.sub('[-:]', '', started).replace(' ', '-')}-{opening}".lstrip("-"))
        out.place(str(path.parent))
        out.time = milliseconds(started or (launches and launches[0])) or saved_at(path)
        _launch(pieces, out)


def _pieces(body: str) -> list[tuple[str, str]]:
    """aider ends its own lines in two spaces, which tells them from a reply's. An editor may have trimmed those."""
    spaced, done, pieces = "  \n" in body, 0, list[tuple[str, list[str]]]()
    marked, position = _SPACED if spaced else _TRIMMED, 0
    while run := marked.search(body, position):
        kind, position, between = run[1] or run[2] or STATUS, run.end(), body[done : run.start()]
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
    reply, asked, running = "", "", False
    for number, (kind, text) in enumerate(pieces):
        if kind == REPLY:
            reply = _THINKING.sub("", text) if "<thinking-" in text else text
            out.reply(reply, str(number))
        elif kind == STATUS:
            end = 0
            if running:
                end = found.start() if (found := _PRINTED_END.search(f"\n{text}")) else len(text)
                out.result(None, text[:end])
            _notices(text[end:], reply, out)
        command = _COMMAND.fullmatch(text) if kind == TYPED else None
        running = False
        if command and command[2] and command[1] in _RUNNING:
            running = True
            out.command(_RUNNING[command[1]] + command[2])
        elif kind == TYPED and (not command or command[1] in _ASKING):
            if text.strip() not in ("<blank>", asked):  # aider repeats what follows `/ask`
                out.prompt(command[2] if command else text, str(number))
            asked = command[2] if command else ""


def _notices(text: str, reply: str, out: Transcript) -> None:
    applied = set()
    for notice in _NOTICE.finditer(text):
        kind, said = notice.lastgroup, notice[notice.lastgroup or 0]
        if kind == "edit" and said not in applied:
            applied.add(said)
            out.edit(_changes(reply, said) or [(said, "", "")])
        elif kind == "tokens":
            used = {name: round(float(n.replace(",", "")) * _UNITS[unit]) for n, unit, name in _COUNT.findall(said)}
            cached = used.get("cache hit", 0)
            out.usage(used.get("sent", 0) - cached, used.get("received"), cached)
        elif kind == "model":
            out.model(said)
        elif kind == "read":
            out.read(said)
        elif kind == "commit":
            out.tool("git", said)
        elif kind == "command":  # one that the model proposed
            out.command(said)


def _changes(reply: str, path: str) -> list[Change]:
    """Find a file's edits in a reply, in any of aider's formats."""
    changes: list[Change] = []
    named, done = "", 0
    if "<<<<<<< SEARCH" in reply:
        for block in re.finditer(r"^<{7} SEARCH\n.*?(?:^>{7} REPLACE|\Z)", reply, re.M | re.S):
            named, done = _named(reply[done : block.start()]) or named, block.end()
            changes += tools.changes_of_replacements(path, block[0]) if _is_same(named, path) else ()
        return changes
    for block in _FENCED.finditer(reply):
        if block[2].startswith("--- "):
            diffs = re.split(r"^--- .*\n\+\+\+ (.*)\n", block[2], flags=re.M)[1:]
            pairs = zip(diffs[::2], diffs[1::2], strict=True)
            changes += [tools.change_of_diff(path, diff) for name, diff in pairs if _is_same(name, path)]
        elif _is_same(_named(reply[done : block.start()]), path):
            changes.append((path, block[2], None))
        done = block.end()
    return changes or [change for change in tools.changes_of_patch(reply) if _is_same(change[0], path)]


def _named(before: str) -> str:
    lines = [line for line in before.split("\n")[-4:] if line.strip() and not line.startswith(("```", "<"))]
    name = lines[-1].strip("#*`: ") if lines else ""
    return "" if name.endswith(".") else name


def _is_same(name: str, path: str) -> bool:
    return bool(name) and (f"/{name}".endswith(f"/{path}") or path.endswith(f"/{name}"))


def _projects(store: Path) -> list[Path]:
    """aider keeps no list of projects. Where it has run, look for them near the top of the home, once an hour."""
    return (
        _searched(store.parent, int(time.time() / SEARCH_SECONDS)) if store.name == ".aider" and store.is_dir() else []
    )


@lru_cache(1)
def _searched(home: Path, hour: int) -> list[Path]:
    found = []
    for folder, inner, files in islice(os.walk(home), SEARCH_FOLDERS):
        depth = len(Path(folder).relative_to(home).parts)
        ends = depth == SEARCH_DEPTH or (depth and ".git" in inner)
        inner[:] = [] if ends else [name for name in inner if name[0] != "." and name not in _NO_PROJECTS]
        if HISTORY in files:
            found.append(Path(folder))
    return found


WIRING = wiring.Wiring(
    home=("~/.aider",),
    programs=("aider",),
    parts=(
        wiring.guidance_block("peer.md"),
        wiring.Item(wiring.Role.GUIDANCE, "~/.aider.conf.yml", ("read",), "{home}/peer.md"),
    ),
    start=("aider", "--message", "{prompt}"),
    checked=wiring.Checked.CLIENT,
)

AGENT = Agent(
    name="aider",
    title="aider",
    stores=("{project}", "~/.aider", "$AIDER_CHAT_HISTORY_FILE/.."),
    listed_stores=_projects,
    sources=(Document(HISTORY, read_history),),
    wiring=WIRING,
)
