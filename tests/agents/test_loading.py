"""A peer pays only for the agents that a person uses."""

import json
import subprocess
import sys

from peer import agents
from peer.capture.finding import AgentStore, stores_here
from tests.agents import outlines
from tests.agents.formats import FORMATS, story
from tests.agents.stores import lay_out
from tests.support.machines import ROOT

LOOKING = """
import json, os, sys
from peer import agents
from peer.capture.finding import Survey, stores_here
from peer.capture.service import _stores_named_by
found = Survey(stores_here(_stores_named_by(os.environ), [os.environ["PWD"]])).everything()
loaded = [name for name in agents.names() if f"peer.agents.{name.replace('-', '_')}" in sys.modules]
print(json.dumps([sorted(one.agent for one in found), loaded]))
"""
FILES = {form.name: form.files for form in FORMATS}


def test_the_table_of_outlines_is_what_the_modules_say():
    assert agents.OUTLINES.read_text() == outlines.table(), "run `uv run python -m tests.agents.outlines`"


def test_only_agents_that_have_sessions_are_loaded(tmp_path):
    lay_out(tmp_path / ".local/share/amp", FILES["amp"](story()))
    lay_out(tmp_path / "elsewhere", FILES["cline"](story()))
    lay_out(tmp_path, {"shop/cart.py": "", ".codex/config.toml": ""})
    variables = {"HOME": tmp_path, "PWD": tmp_path / "shop", "CLINE_DATA_DIR": tmp_path / "elsewhere"}

    found, loaded = json.loads(subprocess.check_output([sys.executable, "-c", LOOKING], cwd=ROOT, env=variables))

    assert found == loaded == ["amp", "cline"]


def test_a_profile_is_found_where_the_usual_store_was_never_made(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (sessions := tmp_path / ".omp/profiles/work/agent/sessions").mkdir(parents=True)

    assert AgentStore("omp", str(sessions)) in stores_here([], [])
