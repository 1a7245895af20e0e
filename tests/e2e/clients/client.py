"""Runs one real client in a scratch home, on a network that holds nothing but the scripted model."""

import json
import os
import re
import subprocess
import tempfile
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
import tomlkit

from tests.e2e.clients.model import Model
from tests.e2e.clients.script import Say, Script
from tests.e2e.clients.setups import FULL_CONTEXT, SETUPS
from tests.support.offline import offline

# Never the PATH: a client found there is the developer's own, at some other version.
TOOLS = Path(os.environ.get("PEER_TEST_TOOLS") or Path.home() / ".cache/peer-test-tools") / "bin"


@dataclass(frozen=True)
class Turn:
    """One run of a client: what it printed, and the bodies of the requests that it sent to the model."""

    session: str | None
    output: str
    requests: list

    @property
    def sent(self):
        """All the text that reached the model."""
        return "\n".join(strings_in(self.requests))

    def times_sent(self, text):
        """How often the model had this text in front of it at once. Each request repeats the conversation so far."""
        return max("\n".join(strings_in(request)).count(text) for request in self.requests)


class Client:
    def __init__(self, setup, env, project, network, model):
        self.setup, self.env, self.project = setup, env, project
        self._network, self._model = network, model

    def ask(self, prompt, *steps, resume=None, flags=(), env=None):
        """Send a prompt, in a new session or the one to `resume`; the model then takes the steps in order."""
        resuming = [self.setup.resume, resume] if resume else []
        return self.run(*self.setup.command, *flags, *resuming, *self.setup.prompt_flag, prompt, steps=steps, env=env)

    def resume(self, machine, session, prompt, *steps):
        """Go on with any session in this client, which `peer resume` starts."""
        program, *flags = self.setup.command
        passed = [*flags, *self.setup.prompt_flag, prompt]
        return self.run(machine.executable, "resume", session, "--in", program, "--", *passed, steps=steps)

    def compact(self, session):
        """Have the session compacted, at the latest when its next turn starts."""
        filler = "The context is full. " * 500  # Gemini CLI rejects a summary that saves nothing
        turn = self.ask("Carry on.", Say(filler, tokens=FULL_CONTEXT), resume=session)
        return self.ask(self.setup.compact, resume=session) if self.setup.compact else turn

    def run(self, *command, steps=(), env=None):
        """Run any command beside the model, in the project folder. It must succeed, and play every step."""
        self._model.script, self._model.requests = Script(steps), []
        # A file, because a pipe would stay open for as long as any background process that the client starts.
        with tempfile.TemporaryFile("w+") as printed:
            done = self._network.submit(
                subprocess.run,
                command,
                env=self.env | (env or {}),
                cwd=self.project,
                stdin=subprocess.DEVNULL,
                stdout=printed,
                stderr=subprocess.STDOUT,
                timeout=240,
            ).result()
            printed.seek(0)
            output = printed.read()
        assert done.returncode == 0, f"{command} exited with {done.returncode}:\n{output}"
        assert not self._model.script.steps, f"{self._model.script.steps[0]} was never played:\n{output}"
        session = re.search(rf'"{self.setup.session_key}": *"(.+?)"', output)
        return Turn(session and session[1], output, self._model.requests)


@contextmanager
def open_client(name, env, project):
    """Set a client up in `env["HOME"]`, keeping the files that are there. Open it before wiring Peer in.

    Peer's own socket is a file, so a background peer that was started outside is reachable from the client.
    """
    if not (TOOLS / name).exists():
        pytest.skip(f"{name} is not installed for tests: run .ci/install-clients")
    if os.geteuid() != 0:
        pytest.skip("a network namespace needs root")
    setup = SETUPS[name]
    for path, content in setup.files.items():
        write_settings(Path(env["HOME"], path), content)
    with tempfile.TemporaryDirectory() as scratch, offline() as network, network.submit(Model).result() as model:
        shell = {"PATH": f"{TOOLS}:{env['PATH']}", "PWD": str(project), "SHELL": "/bin/bash", "LANG": "C.UTF-8"}
        threading.Thread(target=model.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield Client(setup, {"TMPDIR": scratch} | env | shell | setup.env, project, network, model)
        finally:
            model.shutdown()


def make_project(path, files, remote="git@example.com:dev/shop.git"):
    """Make a git repository with one commit, which Codex insists on working in."""
    for name, text in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_text(text)
    git = ["git", "-C", path, "-c", "user.name=dev", "-c", "user.email=dev@example.com"]
    for arguments in ["init", "-qb", "main"], ["remote", "add", "origin", remote], ["add", "."], ["commit", "-qmStart"]:
        subprocess.run([*git, *arguments], check=True, env={"PATH": os.environ["PATH"]})
    return path


def write_settings(path, content):
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(tomlkit.dumps(content) if path.suffix == ".toml" else json.dumps(content, indent=2))


def strings_in(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)
