"""Going through a history of Claude Code sessions in the order of time, with the repository checked out.

    with Replay(PEER, history, repository, scratch) as replay:
        session = replay.sessions["SESSION_ID"]
        replay.go_to(time, branch)
        text = replay.hook(session, {"hook_event_name": "UserPromptSubmit", "prompt": "..."})

At each moment, Peer has only the records that were written before it, and its clock shows that moment.
"""

import json
import os
import re
import subprocess
from collections import deque
from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate
from pathlib import Path, PurePosixPath
from time import time as real_time
from typing import NamedTuple

from cli import client
from peer import wire
from peer.agents.kit.values import text_of
from tests.bench.tools import Deja, Peer
from tests.support.machines import eventually

REMOTE = "https://git.example/replayed/project.git"
HOOK_SECONDS = 60
OLDEST_INSTALLATION = (0,), 0  # a newer one would make the background peer exit
# Runs `peer` with its clock moved by the number of seconds in a file.
WITH_MOVED_CLOCK = """
import pathlib, runpy, sys, time
offset, real_ns = pathlib.Path(sys.argv[1]), time.time_ns
time.time_ns = lambda: real_ns() + int(offset.read_text()) * 10**9
time.time = lambda: time.time_ns() / 1e9
sys.argv = sys.argv[2:]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


class Moment(NamedTuple):
    """A call of a hook that a session would have made."""

    time: float  # Unix seconds
    branch: str
    payload: dict


@dataclass
class Session:
    id: str
    transcript: Path  # in the scratch home, where it grows as time passes
    moments: list[Moment]  # from the session's start to its end
    unwritten: deque[tuple[float, bytes]]  # the lines that the transcript lacks so far, each with its time

    def write_until(self, time):
        lines = []
        while self.unwritten and self.unwritten[0][0] < time:
            lines.append(self.unwritten.popleft()[1])
        if lines:
            with self.transcript.open("ab") as file:
                file.writelines(lines)


class Checkout:
    """A clone that can be set to how a branch stood at some time. The repository itself is only read."""

    def __init__(self, repository, folder):
        self.folder, self.at = folder, None
        subprocess.run(["git", "clone", "-q", "--shared", "--no-checkout", repository, folder], check=True)
        self.git("remote", "set-url", "origin", REMOTE)
        self.default = self.git("rev-parse", "origin/HEAD")
        # A branch that was merged and deleted lives on as the second parent of a merge that names it.
        merges = self.git("log", "--merges", "--first-parent", "--reverse", "--format=%P %s", self.default)
        named = re.findall(r"^\w+ (\w+) Merge (?:pull request #\d+ from [^/]+/|branch ')([^\s']+)", merges, re.M)
        self.tips = {branch: commit for commit, branch in named}
        branches = self.git("for-each-ref", "--format=%(refname:lstrip=3) %(objectname)", "refs/remotes/origin")
        self.tips |= dict(map(str.split, branches.splitlines()))

    def git(self, *arguments):
        return subprocess.check_output(["git", "-C", self.folder, *arguments], text=True).strip()

    def subfolders(self):
        return set(self.git("ls-tree", "-rd", "--name-only", self.default).splitlines())

    def go_to(self, time, branch):
        """Check out a branch's last commit before a time. If the branch is lost, it gets that of the default one."""
        tip = self.tips.get(branch, self.default)
        commit = self.git("rev-list", "-1", "--first-parent", f"--before={int(time)}", tip)
        commit = commit or self.git("rev-list", "-1", "--max-parents=0", tip)
        if self.at == (commit, branch):
            return
        self.at = commit, branch
        self.git("update-ref", "--no-deref", "HEAD", commit)
        if branch not in ("", "HEAD"):
            for stale in self.git("for-each-ref", "--format=%(refname)", "refs/heads").split():
                self.git("update-ref", "-d", stale)  # `fix` would stand in the way of `fix/typo`
            self.git("update-ref", f"refs/heads/{branch}", commit)
            self.git("symbolic-ref", "HEAD", f"refs/heads/{branch}")
        self._write_files(commit, time)

    def _write_files(self, commit, time):
        """Write the files that differ, dated by Peer's clock. `git checkout` would fail if a mirror lacks one."""
        self.git("read-tree", "--reset", commit)
        self.git("clean", "-fdxq")
        differing = self.git("diff-files", "-z", "--name-only").split("\0")
        subprocess.run(["git", "-C", self.folder, "checkout-index", "-af"], stderr=subprocess.DEVNULL, check=False)
        for path in (self.folder / name for name in differing):
            if path.is_file():
                os.utime(path, (time, time))
        self.git("update-index", "-q", "--refresh")


def checkout_folders(paths, subfolders):
    """Return a pattern for the tops of the checkouts in which some transcripts were written."""
    folders = {found.decode() for path in paths for found in re.findall(rb'"cwd": ?"([^"]+)"', path.read_bytes())}

    def top_of(folder):
        path = PurePosixPath(folder)
        tops = (str(parent) for parent in path.parents if str(path.relative_to(parent)) in subfolders)
        # `src/app` may be a checkout of a repository that has a folder `app`, so one name alone needs more evidence.
        return next((top for top in tops if top in folders or top != str(path.parent)), folder)

    longest_first = sorted(set(map(top_of, folders)), key=len, reverse=True)
    return re.compile(rf"(?:{'|'.join(map(re.escape, longest_first))})(?![\w-])".encode())


def _record_in(line):
    try:
        return json.loads(line)
    except ValueError:
        return {}


def _payloads_of(record, calls):
    """Yield what Claude Code sends to hooks when it writes a record. `calls` keeps the tool calls by their ids."""
    content = (record.get("message") or {}).get("content")
    if record.get("isSidechain") or record.get("isMeta") or record.get("isCompactSummary") or not content:
        return
    blocks = content if isinstance(content, list) else []
    for block in blocks:
        if block["type"] == "tool_use":
            calls[block["id"]] = {"tool_name": block["name"], "tool_input": block["input"]}
            yield calls[block["id"]] | {"hook_event_name": "PreToolUse"}
        elif block["type"] == "tool_result" and (call := calls.get(block["tool_use_id"])):
            event = "PostToolUseFailure" if block.get("is_error") else "PostToolUse"
            yield call | {"hook_event_name": event, "tool_response": text_of(block.get("content"))}
    if record["type"] == "user" and not any(block["type"] == "tool_result" for block in blocks):
        prompt = text_of(content)
        if prompt and not prompt.startswith(("<", "[Request interrupted")):
            yield {"hook_event_name": "UserPromptSubmit", "prompt": prompt}


def read_session(content, transcript):
    """Return the session in a transcript's content, which is to be written to the path `transcript`."""
    lines = content.splitlines(keepends=True)
    records = list(map(_record_in, lines))
    stamps = [datetime.fromisoformat(stamp).timestamp() if (stamp := r.get("timestamp")) else 0 for r in records]
    first = next(filter(None, stamps), 0)
    times = list(accumulate((stamp or first for stamp in stamps), max))
    moments, calls = [], {}
    for time, record in zip(times, records, strict=True):
        for payload in _payloads_of(record, calls):
            common = {"cwd": record.get("cwd", "")}
            branch = record.get("gitBranch", "")
            if not moments:
                moments.append(Moment(first, branch, common | {"hook_event_name": "SessionStart", "source": "startup"}))
            moments.append(Moment(time, branch, common | payload))
    if moments:
        moments.append(Moment(times[-1] + 1, moments[-1].branch, {"hook_event_name": "SessionEnd"}))
    return Session(transcript.stem, transcript, moments, deque(zip(times, lines, strict=True)))


class Replay:
    """A peer whose history and checkout move forward in time. All of the sessions' folders are that one checkout."""

    tool = Peer

    def __init__(self, executable, history, repository, scratch):
        self.peer = self.tool(executable, scratch / "home")
        self.checkout = Checkout(repository, scratch / "project")
        self.time = 0
        self._offset = scratch / "clock"
        transcripts = self.peer.home / ".claude/projects" / re.sub(r"\W", "-", str(self.checkout.folder))
        transcripts.mkdir(parents=True)
        paths = list(history.glob(".claude/projects/*/*.jsonl"))
        folders = checkout_folders(paths, self.checkout.subfolders())
        mapped = bytes(self.checkout.folder)
        sessions = (read_session(folders.sub(mapped, path.read_bytes()), transcripts / path.name) for path in paths)
        in_order = sorted((session for session in sessions if session.moments), key=lambda s: s.moments[0].time)
        self.sessions = {session.id: session for session in in_order}

    def go_to(self, time, branch):
        """Check out a branch as it stood at a time, and index all that any session had written before then."""
        assert time >= self.time, "A replay cannot go back in time."
        self.checkout.go_to(time, branch)
        self._set_clock(time)
        if not self.time:
            self._start()
        self.time = time
        for session in self.sessions.values():
            session.write_until(time)
        self.peer.index()
        if self.peer.machine.environment.get("PEER_MODEL") != "none":
            self.peer.settle()
        self._set_clock(time)

    def _set_clock(self, time):
        new = self._offset.with_suffix(".new")
        new.write_text(str(int(time - real_time())))
        new.replace(self._offset)

    def _start(self):
        machine = self.peer.machine
        machine.prefix = [machine.executable.with_name("python"), "-Pc", WITH_MOVED_CLOCK, self._offset]
        machine.spawn("serve", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        machine.prefix = []
        eventually(lambda: any(path.is_socket() for path in machine.data.glob("*")))

    def hook(self, session, payload):
        """Return what a hook injects into a session. This does what `peer hook` does, without starting a process."""
        machine = self.peer.machine
        common = {"session_id": session.id, "transcript_path": str(session.transcript)}
        payload = common | {"cwd": str(self.checkout.folder)} | payload
        caller = client.caller() | {"cwd": str(self.checkout.folder), "environment": machine.environment}
        connection = client.Connection(str(machine.data))
        connection.send(OLDEST_INSTALLATION, "hook", caller)
        assert connection.receive()[0] == wire.ACCEPTED
        connection.send(["claude"], caller, json.dumps(payload).encode(), HOOK_SECONDS)
        if answer := connection.receive()[0]:
            connection.socket.send(b"\n")
            connection.socket.recv(1)
        connection.socket.close()
        return json.loads(answer)["hookSpecificOutput"].get("additionalContext", "") if answer else ""

    def last_reasons(self):
        """Return the reason, the source's id and the size of each piece of the latest injection."""
        return self.peer.machine.json("audit", "--limit", 1)["injections"][-1]["reasons"]

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.peer.machine.close()


class DejaReplay(Replay):
    """The same for deja-vu's prompt hook. Its clock cannot be moved, so every session seems old to it."""

    tool = Deja

    def _start(self):
        pass

    def hook(self, session, payload):
        if "prompt" not in payload:
            return ""
        return self.peer.hook({"session_id": session.id, "transcript_path": str(session.transcript)} | payload)
