"""The instruction files that Peer takes to be loaded are those that real clients send to their model."""

import pytest

from peer.memory.loaded_instructions import loaded_by
from tests.e2e.clients import CLIENTS, Say, make_project, open_client

IN_EVERY_FOLDER = """AGENTS.md AGENTS.override.md CLAUDE.md CLAUDE.local.md CONTEXT.md GEMINI.md QWEN.md
    .claude/AGENTS.md .claude/CLAUDE.md .claude/rules/db/pool.md""".split()
AT_THE_ROOT = [".qwen/QWEN.local.md", ".qwen/rules/db/pool.md"]
IN_THE_HOME = """.claude/CLAUDE.md .claude/rules/pool.md .codex/AGENTS.md .codex/AGENTS.override.md
    .config/opencode/AGENTS.md .gemini/GEMINI.md .pi/agent/AGENTS.md .pi/agent/AGENTS.override.md .pi/agent/CLAUDE.md
    .pi/agent/APPEND_SYSTEM.md .qwen/AGENTS.md .qwen/QWEN.md .qwen/rules/pool.md""".split()


@pytest.mark.parametrize("name", CLIENTS)
def test_peer_knows_which_instruction_files_a_client_loads(machines, name):
    laptop = machines("laptop")
    home = laptop.home.resolve()
    root = make_project(home / "shop", {"api/main.py": ""})
    cwd = root / "api"
    files = [folder / path for folder in (root, cwd) for path in IN_EVERY_FOLDER]
    files += [root / path for path in AT_THE_ROOT] + [home / path for path in IN_THE_HOME] + [cwd / "imported.md"]
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        imports = "See @imported.md\n" if file.parent == cwd and file.stem != "imported" else ""
        file.write_text(f"This is <{file}>.\n\n{imports}")

    with open_client(name, laptop.environment, cwd) as client:
        while True:
            sent = client.ask("Hello", Say("Hello.")).sent
            loaded = [file for file in files if f"This is <{file}>" in sent]
            assert set(loaded_by(name, cwd, root, str(home)).files) == set(loaded)
            if not loaded:
                break
            # Removing files shows what the client falls back on. The root's go last, to show where it chooses.
            for file in [file for file in loaded if file.parent != root] or loaded:
                file.unlink()
