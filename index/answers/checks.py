"""Finds the commands that build, test and lint a project, by the evidence that they have lately passed."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from index.answers.records import Records, WorkRecord
from index.core.sources import Source
from index.extract import shell
from index.extract.names import Kind
from index.extract.runs import Outcome

LEAST_SESSIONS = 2
LEAST_PASSES = 3
MAX_LENGTH = 80
_TOP_FOLDER = re.compile(r"\.|(?:\./)?(?:[\w-]+/)?(?:\.\.\.)?")  # such as `tests/` or `./...`


class PassingCheck(NamedTuple):
    kind: str  # such as `test` or `lint`
    command: str  # as it is run from the project's root
    sessions: int  # in which it passed


def _folder_in_project(records: Records, folder: str) -> str | None:
    """Return a script's folder from the project's root, or None if it lies outside."""
    if folder.startswith("/"):
        roots = [
            root for project in records.scope.projects or () for place in project.evidence for root in place.folders
        ]
        if not (inside := [root for root in roots if f"{folder}/".startswith(f"{root}/")]):
            return None
        folder = posixpath.relpath(folder, max(inside, key=len))
    folder = posixpath.normpath(folder)
    return None if folder.startswith(("..", "~", "$", "'", '"')) else folder


def _last_run(records: Records, run: WorkRecord) -> tuple[str, str] | None:
    """Return the kind and the command of a run, if it checks the whole project and would work in any checkout."""
    event = records.reader.event(run.at)
    script = shell.parse(event.text if event else "")
    folder = _folder_in_project(records, script.folder)
    for invocation in script.invocations:
        if Kind.INVOCATION.number(invocation.key) != run.name or folder is None:
            continue
        is_whole = all(word.startswith("-") or _TOP_FOLDER.fullmatch(word) for word in invocation.arguments)
        is_check = invocation.check and is_whole and not invocation.family.startswith(("git ", "gh "))
        is_portable = len(invocation.text) <= MAX_LENGTH and not any(word[:1] in "/~$" for word in invocation.words)
        if is_check and is_portable:
            return invocation.check, invocation.text if folder == "." else f"cd {folder} && {invocation.text}"
    return None


def _proven(records: Records, sessions: Iterable[Source]) -> Iterator[tuple[int, WorkRecord]]:
    """Yield the last run of each command that passed then and in several sessions, with the number of those."""
    by_name: dict[int, list[WorkRecord]] = {}
    for run in records.originals(records.in_sources((source.id for source in sessions), Kind.INVOCATION)):
        if run.state != Outcome.UNKNOWN:
            by_name.setdefault(run.name, []).append(run)
    for runs in by_name.values():
        passes = [run.source for run in runs if run.state == Outcome.WORKED]
        if runs[0].state == Outcome.WORKED and len(passes) >= LEAST_PASSES and len(set(passes)) >= LEAST_SESSIONS:
            yield len(set(passes)), runs[0]


def passing_checks(records: Records, sessions: Iterable[Source]) -> list[PassingCheck]:
    """Return, for each kind of check, the command that passed in the most of some sessions."""
    by_kind: dict[str, PassingCheck] = {}
    for count, run in sorted(_proven(records, sessions), key=lambda pair: -pair[0]):
        if found := _last_run(records, run):
            by_kind.setdefault(found[0], PassingCheck(*found, count))
    return list(by_kind.values())
