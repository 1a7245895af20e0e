"""aider: one Markdown file in each project, to which every launch appends."""

import os
import re
import time
from collections.abc import Iterator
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
_MARKED = re.compile(r"\n(#### |> )(.*)")
_STATUS_END = re.compile(r"\S  (?=\n)")
_ASKING = "/ask", "/code", "/architect", "/context", "/help"
_RUNNING = {"/run": "", "/test": "", "/git": "git "}
_COMMAND = re.compile(r"(/[a-z][\w-]*(?=\s|$)|!)\s*(.*)", re.S)
_PRINTED_END = re.compile(r"Add(?:ed)? .*output to the chat|Tokens: ")
_MODEL = re.compile(r"(?:Main model|Models?): (\S+) with ")
_COUNT = re.compile(r"(\d[\d,]{0,14}(?:\.\d{1,3})?)([kM]?) (sent|received|cache hit)")
_FENCED = re.compile(r"^(`{3,})[^`\n]*\n(.*?)^\1 *$", re.M | re.S)
_THINKING = re.compile(r"<(thinking-content-\w+)>.*?(?:</\1>|\Z)", re.S)


def read_history(path: Path, out: Transcript) -> None:
    text = content_of(path).decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    before, *launches = _LAUNCH.split(f"\n{text}\n")
    if before.strip() and not _MARKED.search(before):
        out.skip("text outside any launch")
    for started, body in [("", before), *zip(launches[::2], launches[1::2], strict=True)]:
        pieces = list(_pieces(body))
        first = next((number for number, (kind, _) in enumerate(pieces) if kind != STATUS), None)
        if first is not None:
            opening = blake2b(repr(pieces[: first + (pieces[first][0] == TYPED)]).encode(), digest_size=4).hexdigest()
            out.session(f"{re.sub('[-:]', '', started).replace(' ', '-')}-{opening}".lstrip("-"))
            out.place(str(path.parent))
            out.time = milliseconds(started or (launches and launches[0])) or saved_at(path)
            _launch(pieces, out)


def _pieces(body: str) -> Iterator[tuple[str, str]]:
    """aider ends its own lines in two spaces, which tells them from a reply's. An editor may have trimmed those."""
    spaced, done, typed = "  \n" in body, 0, list[str]()
    for line in _MARKED.finditer(body):
        if line.start() < done:
            continue
        kind, text, end, between = line[1], line[2], line.end(), body[done : line.start()]
        if not spaced:
            if kind == TYPED and done and between.strip():  # a heading within a reply
                continue
        elif not line[0].endswith("  "):
            if kind == TYPED or between or not (closing := _STATUS_END.search(body, end)):
                continue
            text, end = body[line.start(2) : closing.end()], closing.end()  # older versions mark only its first line
        if typed and (kind != TYPED or between):
            yield TYPED, "\n".join(typed)
            typed = []
        if between.strip():
            yield REPLY, between.strip()
        if kind == TYPED:
            typed.append(text.rstrip())
        else:
            yield STATUS, text.rstrip()
        done = end
    if typed:
        yield TYPED, "\n".join(typed)
    if rest := body[done:].strip():
        yield REPLY, rest


def _launch(pieces: list[tuple[str, str]], out: Transcript) -> None:
    reply, asked, applied = "", "", set[str]()
    for number, (kind, text) in enumerate(pieces):
        if kind == TYPED:
            command = _COMMAND.fullmatch(text)
            if not command or command[1] in _ASKING:
                if text.strip() not in ("<blank>", asked):  # aider repeats what follows `/ask`
                    out.prompt(command[2] if command else text, str(number))
                asked = command[2] if command else ""
            elif command[2] and (command[1] == "!" or command[1] in _RUNNING):
                out.command(_RUNNING.get(command[1], "") + command[2])
                out.result(None, "\n".join(_printed(pieces, number + 1)))
        elif kind == REPLY:
            reply, applied = _THINKING.sub("", text), set()
            out.reply(reply, str(number))
        elif (path := text.removeprefix("Applied edit to ")) != text:
            if path not in applied:
                out.edit(_changes(reply, path) or [(path, "", "")])
            applied.add(path)
        else:
            _status(text, out)


def _printed(pieces: list[tuple[str, str]], start: int) -> Iterator[str]:
    for number in range(start, len(pieces)):
        kind, text = pieces[number]
        if kind != STATUS or _PRINTED_END.match(text):
            return
        yield text


def _status(text: str, out: Transcript) -> None:
    if text.startswith("Tokens: "):
        scale = {"": 1, "k": 1000, "M": 1_000_000}
        used = {name: round(float(n.replace(",", "")) * scale[unit]) for n, unit, name in _COUNT.findall(text)}
        cached = used.get("cache hit", 0)
        out.usage(used.get("sent", 0) - cached, used.get("received"), cached)
    elif model := _MODEL.match(text):
        out.model(model[1])
    elif added := re.fullmatch(r"Added (\S+) to the chat\.?", text):
        out.read(added[1])
    elif re.match(r"(?:Commit|Removed:) [0-9a-f]{7,40} ", text):
        out.tool("git", text)
    elif text.startswith("Running ") and not text.endswith("..."):  # a command that the model proposed
        out.command(text.removeprefix("Running "))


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
