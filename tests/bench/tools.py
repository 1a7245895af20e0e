"""Peer and its rivals behind one interface, each with a scratch home, a clean environment and default settings."""

import json
import os
import shutil
import subprocess
from functools import cached_property
from pathlib import Path

from tests.support.machines import PEER, Machine
from tests.support.mcp import Agent

AGENT_FOLDERS = ".claude/projects", ".codex/sessions"
MODEL_VARIABLES = "HF_", "SSL_CERT_", "REQUESTS_CA_BUNDLE", "HTTPS_PROXY"
PATIENCE = 3600


def copy_history(source, home):
    """Give a scratch home the transcripts of another, and nothing else of it. Hard links spare the disk."""

    def link(original, copy):
        try:
            os.link(original, copy)
        except OSError:  # another file system
            shutil.copy2(original, copy)

    for folder in AGENT_FOLDERS:
        if (source / folder).is_dir():
            shutil.copytree(source / folder, home / folder, copy_function=link, dirs_exist_ok=True)


def model_environment():
    """Let every scratch home use the models that this user has downloaded already."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    passed = {name: value for name, value in os.environ.items() if name.startswith(MODEL_VARIABLES)}
    return {"PEER_MODEL": os.environ.get("PEER_MODEL"), "HF_HOME": cache / "huggingface", **passed}


class Tool:
    name: str
    data_folder: str
    mcp_search: str
    prompt_hook = ()
    environment = ()

    def __init__(self, executable, home):
        self.executable, self.home = executable, home
        self.machine = Machine(home, home.name, executable, TZ="UTC", **dict(self.environment))

    def run(self, *arguments, **options):
        return self.machine.run(*arguments, timeout=PATIENCE, **options).stdout

    def index(self):
        """Return once the history is searchable as text."""
        self.run("index")

    def settle(self):
        """Return once nothing is left to do in the background."""

    def search(self, query):
        """Search as a person would, and return what is printed."""
        return self.run("search", "--", query, check=False)  # finding nothing is an error to some

    def hook(self, payload):
        return self.run(*self.prompt_hook, input=json.dumps(payload), env={"CLAUDE_PROJECT_DIR": payload["cwd"]})

    def rank(self, query, now=None):
        """Return the ids of the best sessions, best first."""
        raise NotImplementedError

    def answer(self, query, now=None):
        """Return `rank`, and whether the tool is confident. One that cannot say so is whenever it finds anything."""
        ranked = self.rank(query, now)
        return ranked, bool(ranked)

    @cached_property
    def agent(self):
        return Agent(self.machine)

    def page(self, query):
        """Return the first page that an agent gets over MCP."""
        reply = self.agent.request("tools/call", {"name": self.mcp_search, "arguments": {"query": query}})
        return reply["result"]["content"][0]["text"]

    def disk(self):
        usage = subprocess.run(["du", "-sk", self.home / self.data_folder], capture_output=True, check=True)
        return int(usage.stdout.split()[0]) * 1024

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.machine.close()


class Peer(Tool):
    name, data_folder = "Peer", ".peer"
    mcp_search, prompt_hook = "recall", ("hook", "claude")
    environment = model_environment()

    def settle(self):
        self.run("index", "--vectors")

    def search(self, query):
        return self.run("search", "--", query)

    def rank(self, query, now=None):
        return self.answer(query, now)[0]

    def answer(self, query, now=None):
        as_of = ["--as-of", now.isoformat()] if now else []
        found = json.loads(self.run("search", "--json", *as_of, "--", query))
        return [hit["session"] for hit in found["hits"]], found.get("confident", bool(found["hits"]))


class Mnemo(Tool):
    name, data_folder = "mnemo-search", ".mnemo"
    mcp_search = "search_sessions"

    def rank(self, query, now=None):
        # Its hits are messages, so it takes many to reach five sessions.
        hits = json.loads(self.run("search", "--json", "--limit", 200, "--", query))
        return list(dict.fromkeys(hit["session_id"] for hit in hits))


class Deja(Tool):
    name, data_folder = "deja-vu", ".cache/deja"
    mcp_search, prompt_hook = "recall", ("hook-prompt",)
    # Otherwise it may look for an embedding server on this machine's usual ports, or for updates.
    environment = (("DEJA_EMBED", "off"), ("DEJA_OFFLINE", "1"))

    def rank(self, query, now=None):
        hits = json.loads(self.run("search", "--json", "--", query))["hits"]
        return [hit["session"]["id"] for hit in hits or []]


def add_tool_options(parser):
    def executable(path):
        return Path(path).absolute()

    parser.add_argument("--peer", type=executable, default=PEER, help="the `peer` to measure (default: this checkout)")
    parser.add_argument("--mnemo", action="store_true", help="also mnemo-search, installed from PyPI for this run")
    parser.add_argument("--deja", type=executable, metavar="BINARY", help="also deja-vu")


def chosen_tools(options, scratch):
    """Map each tool's class to its executable, Peer first."""
    chosen = {Peer: options.peer}
    if options.mnemo:
        environment = scratch / "mnemo-environment"
        # The same Python as Peer's, so that neither gains from its interpreter.
        subprocess.run(["uv", "venv", "-q", "-p", options.peer.resolve().with_name("python"), environment], check=True)
        install = ["uv", "pip", "install", "-q", "--compile-bytecode", "-p", environment, "mnemo-search==0.7.0"]
        subprocess.run(install, check=True)
        chosen[Mnemo] = environment / "bin/mnemo"
    if options.deja:
        chosen[Deja] = options.deja
    return chosen
