"""A Claude Code session that grows turn by turn, in folders and repositories that really exist."""

import json
import subprocess
import uuid
from datetime import UTC, datetime

GIT_IDENTITY = "-c", "user.name=Test", "-c", "user.email=test@example.com"


def git(folder, *arguments):
    subprocess.run(["git", *GIT_IDENTITY, *map(str, arguments)], cwd=folder, check=True, capture_output=True)


def repository(folder, remote=None):
    """Make a repository with one file and a first commit of its own, and return its folder."""
    folder.mkdir(parents=True)
    (folder / "README.md").write_text(f"{uuid.uuid4()}\n")
    git(folder, "init", "-q")
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "Start")
    if remote:
        git(folder, "remote", "add", "origin", f"https://{remote}.git")
    return folder


class Conversation:
    """Each method appends to the transcript. Set `cwd` to move the agent."""

    def __init__(self, home, cwd, session=None):
        self.session = session or str(uuid.uuid4())
        self.cwd = cwd
        self.path = home / ".claude/projects" / str(cwd).replace("/", "-") / f"{self.session}.jsonl"
        self._home = home
        self._last = None
        self._fields = {}

    def ask(self, text):
        return self.append("user", text)

    def answer(self, text):
        return self.append("assistant", [{"type": "text", "text": text}])

    def call(self, tool, output, **arguments):
        return self.result(self.start_call(tool, **arguments), output)

    def start_call(self, tool, **arguments):
        id_ = f"toolu_{uuid.uuid4().hex}"
        arguments = {name: str(value) for name, value in arguments.items()}
        self.append("assistant", [{"type": "tool_use", "id": id_, "name": tool, "input": arguments}])
        return id_

    def result(self, call, output):
        return self.append("user", [{"type": "tool_result", "tool_use_id": call, "content": output}])

    def compact(self, summary):
        return self.append("user", summary, isCompactSummary=True)

    def entitle(self, title):
        return self._write({"type": "ai-title", "aiTitle": title, "sessionId": self.session})

    def fork(self, *, names_parent=True):
        """Return a new session that repeats this one's records, under this one's id if it `names_parent`."""
        fork = Conversation(self._home, self.cwd)
        fork.path = self.path.with_stem(fork.session)
        fork._last = self._last
        records = self.path.read_text()
        fork.path.write_text(records if names_parent else records.replace(self.session, fork.session))
        return fork

    def truncate(self, lines):
        """Keep only the first lines, as restoring a backup would."""
        kept = self.path.read_text().splitlines(keepends=True)[:lines]
        self.path.write_text("".join(kept))
        self._last = [record["uuid"] for record in map(json.loads, kept) if "uuid" in record][-1]

    def subagent(self, cwd):
        """Return the conversation of a new subagent."""
        name = uuid.uuid4().hex[:16]
        child = Conversation(self._home, cwd, self.session)
        child.path = self.path.with_suffix("") / f"subagents/agent-{name}.jsonl"
        child._fields = {"isSidechain": True, "agentId": name}
        return child

    def append(self, role, content, **fields):
        record = {"type": role, "message": {"role": role, "content": content}, "sessionId": self.session}
        record |= {"parentUuid": self._last, "uuid": str(uuid.uuid4()), "cwd": str(self.cwd)}
        record |= {"timestamp": datetime.now(UTC).isoformat(), **self._fields, **fields}
        self._last = record["uuid"]
        return self._write(record)

    def _write(self, record):
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a") as transcript:
            transcript.write(json.dumps(record) + "\n")
        return self
