"""The instruction files that an agent loads by itself. Hooks do not repeat them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from peer import agents
from peer.agents.wiring import Wiring
from peer.memory.contributors import HookCall

MAX_FILES = 200
MAX_BYTES = 256 << 10  # of each file
PHRASE_WORDS = 4
REPEATED_SHARE = 0.7  # of a text's phrases, so that a copy still counts after a few changes
_IMPORT = re.compile(r"(?<![^\s(])@([\w.~/][\w./~-]*\w)")
_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.S)  # an import in there is not followed
_WORD = re.compile(r"\w+")

Phrases = frozenset[int]


def phrases_of(text: str) -> Phrases:
    """Return a hash of each run of a few words, whatever their case and punctuation."""
    words = _WORD.findall(text.lower())
    starts = range(max(len(words) - PHRASE_WORDS + 1, 1))
    return frozenset(hash(tuple(words[start : start + PHRASE_WORDS])) for start in starts)


def repeats(text: str, known: Iterable[Phrases]) -> bool:
    """Say whether most of a text stands in some others."""
    phrases = phrases_of(text)
    shared = {phrase for other in known for phrase in phrases & other}
    return len(shared) >= REPEATED_SHARE * len(phrases)


@dataclass(frozen=True)
class _File:
    text: str
    phrases: Phrases
    imports: list[str]


@dataclass(frozen=True)
class LoadedInstructions:
    files: dict[Path, _File]  # by their real paths

    def repeat(self, text: str) -> bool:
        return repeats(text, (file.phrases for file in self.files.values()))

    def name(self, command: str) -> bool:
        """Say whether they give this very command, and not only a longer one that begins like it."""
        pattern = re.compile(rf"{re.escape(command)}(?![\w:/-])")
        return any(pattern.search(file.text) for file in self.files.values())


@lru_cache(maxsize=MAX_FILES)
def _read(path: Path, _stamp: tuple[int, int]) -> _File:
    with path.open("rb") as file:
        text = file.read(MAX_BYTES).decode(errors="replace")
    return _File(text, phrases_of(text), _IMPORT.findall(_CODE.sub("", text)))


def _from(folder: Path, name: str, home: str) -> Path:
    return Path(home, name[2:]) if home and name.startswith("~/") else folder / name


def _first_choice(pattern: str, folders: list[Path]) -> list[Path]:
    """Return the files of a pattern's first alternative that any of the folders has."""
    for choice in pattern.split("|"):
        if found := [path for folder in folders for name in choice.split() for path in folder.glob(name)]:
            return found
    return []


def _own_files(wiring: Wiring, folders: list[Path], home: str) -> Iterator[Path]:
    groups = [folders] if wiring.chooses_instructions_once else [[folder] for folder in folders]
    for pattern in wiring.instructions:
        if not pattern.startswith("~/"):
            for group in groups:
                yield from _first_choice(pattern, group)
        elif home:
            yield from _first_choice(pattern.replace("~/", ""), [Path(home)])


def loaded_instructions(call: HookCall) -> LoadedInstructions:
    """Read the calling agent's own files. They are only compared, and never stored."""
    return loaded_by(call.speaker.agent, Path(call.cwd), Path(call.place.root), call.environment.get("HOME", ""))


def loaded_by(agent: str, cwd: Path, root: Path, home: str) -> LoadedInstructions:
    """Read what an agent loads when it starts in a folder of the project at `root`."""
    wiring = agents.load(agent).wiring
    if not wiring or not cwd.is_absolute():
        return LoadedInstructions({})
    folders = [folder for folder in (cwd, *cwd.parents) if folder.is_relative_to(root)]
    waiting = list(_own_files(wiring, folders, home))
    files: dict[Path, _File] = {}
    while waiting and len(files) < MAX_FILES:
        path = waiting.pop(0)
        try:
            real = path.resolve()
            if real in files or not real.is_file():
                continue
            status = real.stat()
            files[real] = _read(real, (status.st_size, status.st_mtime_ns))
        except (OSError, RuntimeError):  # unreadable, or a loop of links
            continue
        if wiring.follows_imports:
            waiting += [_from(path.parent, name, home) for name in files[real].imports]
    return LoadedInstructions(files)
