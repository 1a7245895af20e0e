"""Clues: what git printed in a session whose checkout is gone, from which its project can be told."""

import posixpath
import re
from collections.abc import Iterator

from crdt.sessions import COMMAND, OUTPUT, Chunk, Place
from index.core.evidence import COPIED, LEFT, MADE, REMOTE, SEEN, WORKTREE
from index.core.remotes import normal_remote
from index.core.sources import place_row, sources_where
from index.projections.projection import Batch, Projection

MAX_OUTPUT = 20_000  # characters that are searched
MAX_COMMITS = 20  # of one listing

SCHEMA = """
    CREATE TABLE clues (
        id INTEGER PRIMARY KEY AUTOINCREMENT, source INTEGER NOT NULL REFERENCES sources ON DELETE CASCADE,
        place INTEGER NOT NULL, position INTEGER NOT NULL, kind TEXT NOT NULL, value TEXT NOT NULL
    );
    CREATE INDEX clues_by_source ON clues (source, kind, position);
"""

_NOTE_COPY = """
    INSERT INTO clues SELECT NULL, id, 0, 0, ?, '' FROM sources AS copy
    WHERE id = ? AND EXISTS (SELECT 1 FROM sources WHERE subject = copy.subject AND author != copy.author)
"""
_CHANGE_OF_FOLDER = re.compile(r"""(?<![\w./-])(?:cd|pushd)(?![\w./-])[ \t]*["']?([^\s"';&|)]*)""")
# With any of these, git's output may be about another repository.
_ELSEWHERE = re.compile(r" -C ?\S|--git-dir|GIT_DIR|submodule|\bclone\b|\b(?:ssh|docker|podman|kubectl|xargs|find) ")
_GIT = re.compile(r"\bgit (?:--no-pager )?(push|fetch|pull|remote|config|commit|log|worktree)\b([^\n;&|>]*)")
_ORIGIN_LISTED = re.compile(r"^origin\s+(\S+) \(fetch\)", re.M)
_PUSHED = re.compile(r"^To (\S+)$", re.M)
_FETCHED = re.compile(r"^From (\S+)\n(?: .*\n){0,5}? .*-> origin/", re.M)
_WORKTREE_LISTED = re.compile(r"^(/.*?) +[0-9a-f]{7,40} [\[(]", re.M)
_COMMITTED = re.compile(r"^\[\S+ ([0-9a-f]{7})[0-9a-f]*\] (.{8})", re.M)
_LOGGED = re.compile(r"^(?:\* )?([0-9a-f]{7})[0-9a-f]* (?:\([^)\n]*\) )?(.{8})", re.M)


def _needs_clues(chunk: Chunk) -> bool:
    place = chunk.place
    if place.remote or place.root_commit or not place.root:
        return False
    if place.version:
        return place.missing
    # Release 0.1.0 did not tell a lost checkout from a plain folder. In a plain folder of checkouts, other agents
    # can run a command in one of them with no `cd` to show it.
    return chunk.agent == "claude"


def _leaves(script: str, place: Place) -> bool:
    """Say whether a script changes to any folder but the checkout's top. One below it may be another repository."""
    targets = _CHANGE_OF_FOLDER.findall(script)
    return any(not target or posixpath.normpath(target) not in (place.root, place.main_root) for target in targets)


def _origin_urls(subcommand: str, words: list[str], output: str) -> list[str]:
    """Return the URLs that one git command shows to be those of `origin`."""
    match subcommand, words:
        case "push", [] | ["origin", *_]:
            return _PUSHED.findall(output)
        case "fetch" | "pull", _:
            return _FETCHED.findall(output)
        case "remote", []:
            return _ORIGIN_LISTED.findall(output)
        case "remote", ["add" | "set-url", "origin", url]:
            return [url.strip("\"'")]
        case ("remote", ["get-url", "origin"]) | ("config", ["remote.origin.url"]):
            return output.split() if len(output.split()) == 1 else []
    return []


def _clues_of(script: str, output: str) -> Iterator[tuple[str, str]]:
    if _ELSEWHERE.search(script):
        return
    for subcommand, arguments in _GIT.findall(script):
        # A lone 2 is what remains of `2>&1`.
        words = [word for word in arguments.split() if not word.startswith("-") and word != "2"]
        remotes = map(normal_remote, _origin_urls(subcommand, words, output))
        yield from ((REMOTE, remote) for remote in remotes if remote)
        if subcommand == "worktree":
            yield from ((WORKTREE, folder) for folder in _WORKTREE_LISTED.findall(output))
        elif subcommand == "commit":
            yield from ((MADE, " ".join(commit)) for commit in _COMMITTED.findall(output))
        elif subcommand == "log":
            yield from ((SEEN, " ".join(commit)) for commit in _LOGGED.findall(output)[:MAX_COMMITS])


def apply_chunk(batch: Batch, source: int, arrival: int, chunk: Chunk) -> None:
    if not chunk.position:
        batch.db.execute(_NOTE_COPY, (COPIED, source))
    if not _needs_clues(chunk):
        return
    outputs = {event.answers: event.text for event in chunk.events if event.kind == OUTPUT}
    clues: dict[tuple[str, str], int] = {}
    for position, event in enumerate(chunk.events, chunk.position):
        if event.kind != COMMAND:
            continue
        if ("cd" in event.text or "pushd" in event.text) and _leaves(event.text, chunk.place):
            clues[LEFT, ""] = position
            break
        if "git " in event.text:
            for clue in _clues_of(event.text, outputs.get(event.id, "")[:MAX_OUTPUT]):
                clues.setdefault(clue, position)
    if clues:
        place_id, *_ = place_row(sources_where(batch.db, "id = ?", source)[0].author, chunk.place)
        rows = ((source, place_id, position, *clue) for clue, position in clues.items())
        batch.db.executemany("INSERT INTO clues VALUES (NULL, ?, ?, ?, ?, ?)", rows)


PROJECTION = Projection(SCHEMA, apply_chunk=apply_chunk)
