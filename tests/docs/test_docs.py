"""The manual's links and commands are real, its generated pages are current, and shell completion works."""

import re
import shlex
import shutil
import subprocess
import sys

import pytest

from cli.commands.help import all_commands, help_of
from cli.parsing import parse
from tests.docs.reference import pages
from tests.support.machines import ROOT

WRITTEN = sorted(
    {*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "tests/bench/README.md"} - {ROOT / "docs/commands.md"}
)


@pytest.mark.skipif(sys.version_info >= (3, 13), reason="argparse lays help out differently from Python 3.13 on")
def test_the_generated_pages_are_current():
    for path, text in pages().items():
        assert path.read_text() == text, "Run `uv run python -m tests.docs.reference`"


def anchors(path):
    headings = re.findall(r"^#+ (.*)", re.sub(r"```.*?```", "", path.read_text(), flags=re.S), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", WRITTEN, ids=lambda path: path.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        assert not anchor or anchor in anchors(path), f"{target}#{anchor}"


@pytest.mark.parametrize("page", WRITTEN, ids=lambda path: path.name)
def test_every_command_that_a_page_shows_exists_with_its_options(page):
    text, commands = page.read_text(), all_commands()
    for shown in re.findall(r"`peer ([a-z][^`]*)`", text):
        words = shown.partition(" -- ")[0].split()
        name = " ".join(words[:2]) if " ".join(words[:2]) in commands else words[0]
        assert any(known.split()[0] == words[0] for known in commands) or name == "stdio", shown
        assert all(flag in help_of(name) for flag in re.findall(r"--[a-z][\w-]*", " ".join(words))), shown
    for block in re.findall(r"```sh\n(.*?)```", text, re.S):
        for line in re.findall(r"^peer (.*)", block, re.M):
            words = shlex.split(re.split(r" [|>] ", line)[0], comments=True)
            if words and not (ROOT / f"cli/commands/{words[0]}.py").exists():
                named = parse(words).operation.name.split()[0]
                assert named == words[0] or (named, words[0]) == ("search", "why"), line


@pytest.mark.parametrize(
    ("shell", "ask"),
    [
        ("bash", 'COMP_WORDS=({line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _peer; echo "${{COMPREPLY[@]}}"'),
        ("fish", "complete -C '{line}'"),
        ("zsh", "words=({line}); CURRENT=$#words; _peer"),
    ],
)
def test_completion(laptop, shell, ask):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    script = laptop.run("completion", shell).stdout
    # zsh completes only inside its line editor, so these stand in for the two calls that need it.
    if shell == "zsh":
        script = "compdef() {}; compadd() { shift; print -- ${(M)@:#$words[-1]*} }\n" + script
    for line, expected in {
        "peer reme": "remember",
        "peer notes hi": "history",
        "peer search x --ag": "--agent",
    }.items():
        program = f"{script}\n{ask.format(line=line)}"
        completed = subprocess.run([shell, "-c", program], capture_output=True, text=True, env=laptop.environment)
        assert completed.stdout.split() == [expected], completed.stderr
    assert not laptop.data.exists()
