"""Only the modules of the agents that a person uses are loaded."""

import json
import subprocess
import sys

from peer import agents
from peer.capture.discovery import AgentStore, stores_here
from tests.peer.agents import outlines
from tests.peer.agents.formats import FORMATS, story
from tests.peer.agents.stores import lay_out
from tests.support.machines import ROOT

LOOKING = """
import json, os, sys
from peer import agents
from peer.capture.discovery import Scanner, stores_here
from peer.capture.service import _stores_named_by
found = Scanner(stores_here(_stores_named_by(os.environ), [os.environ["PWD"]])).all_files()
loaded = [name for name in agents.names() if f"peer.agents.{name.replace('-', '_')}" in sys.modules]
print(json.dumps([sorted(file.agent for file in found), loaded]))
"""
FILES = {form.name: form.files for form in FORMATS}


def test_the_table_of_outlines_is_what_the_modules_say():
    assert agents.OUTLINES.read_text() == outlines.table(), "run `uv run python -m tests.peer.agents.outlines`"


def test_only_agents_that_have_sessions_are_loaded(tmp_path):
    lay_out(tmp_path / ".local/share/amp", FILES["amp"](story()))
    lay_out(tmp_path / "elsewhere", FILES["cline"](story()))
    lay_out(tmp_path, {"shop/cart.py": "", ".codex/config.toml": ""})
    variables = {"HOME": tmp_path, "PWD": tmp_path / "shop", "CLINE_DATA_DIR": tmp_path / "elsewhere"}

    found, loaded = json.loads(subprocess.check_output([sys.executable, "-c", LOOKING], cwd=ROOT, env=variables))

    assert found == ["amp", "cline"]
    assert loaded == ["amp", "cline"]


def test_a_profile_is_found_where_the_usual_store_was_never_made(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    sessions = tmp_path / ".omp/profiles/work/agent/sessions"
    sessions.mkdir(parents=True)

    assert AgentStore("omp", str(sessions)) in stores_here([], [])
