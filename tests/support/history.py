"""A seeded Claude Code and Codex history of any size: `python -m tests.support.history HOME --mb 200 --seed 1`.

Prose and file contents are drawn from this interpreter's standard library, so the vocabulary is natural; the text
repeats, though, and compresses better than a real history. Each session holds one planted decision, one failure with
its fix, and one fake credential. Use it for speed and completeness, never to judge ranking.
"""

import argparse
import json
import random
import re
import string
import sysconfig
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

from tests.support.transcripts import new_id, write_session

PROJECTS = ["shop", "billing-api", "web", "infra", "mobile", "etl", "search", "docs-site"]
SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]


@cache
def standard_library():
    """Return its larger source files as (name, text), and the sentences of their docstrings."""
    root = Path(sysconfig.get_path("stdlib"))
    paths = [path for path in sorted(root.rglob("*.py")) if "site-packages" not in path.parts]
    files = [(str(path.relative_to(root)), path.read_text("utf-8", "replace")) for path in paths]
    files = [(name, body) for name, body in files if len(body) > 4000]
    docs = (doc for _, body in files for doc in re.findall(r'"""(.*?)"""', body, re.DOTALL))
    sentences = set()
    for doc in docs:
        sentences.update(re.findall(r"[A-Z][a-z][\w ,'()-]{30,200}\.", " ".join(doc.split())))
    return files, sorted(sentences)


class Text:
    """Random prose, pieces of source files and made-up words."""

    def __init__(self, rng):
        self.rng = rng
        self.files, self.sentences = standard_library()

    def prose(self, low, high):
        return " ".join(self.rng.choices(self.sentences, k=self.rng.randint(low, high)))

    def source(self, typical):
        name, body = self.rng.choice(self.files)
        size = min(int(self.rng.expovariate(1 / typical)) + 80, len(body))
        start = self.rng.randrange(len(body) - size + 1)
        return name, body[start : start + size]

    def word(self):
        return "".join(self.rng.choices(SYLLABLES, k=5))


def script(text, rng, cwd, most_turns):
    """Return one session as (kind, *fields) steps, and what was planted in it."""
    fact = {
        "decision": text.word(),
        "error": f"ModuleNotFoundError: No module named '{text.word()}'",
        "fix": f"uv pip install {text.word()}",
        "file": f"{cwd}/src/{text.word()}.py",
        "secret": "ghp_" + "".join(rng.choices(string.ascii_letters + string.digits, k=36)),
    }
    steps = []
    for _ in range(min(int(rng.lognormvariate(1.6, 0.9)) + 1, most_turns)):
        steps.append(("user", text.prose(1, 4)))
        for _ in range(rng.randint(1, 10)):
            name, body = text.source(3500)
            roll = rng.random()
            if roll < 0.3:
                steps.append(("think", text.prose(2, 8)))
            if roll < 0.4:
                steps.append(("read", f"{cwd}/{name}", body))
            elif roll < 0.8:
                command = rng.choice(["pytest -q {}", "git diff {}", "rg -n def {}", "ruff check {}"])
                steps.append(("run", command.format(name), body[: len(body) // 3], 0))
            else:
                steps.append(("edit", f"{cwd}/{name}", body[:300], text.source(300)[1]))
            if rng.random() < 0.3:
                steps.append(("assistant", text.prose(1, 2)))
        steps.append(("assistant", text.prose(3, 12)))
    steps += [
        ("user", f"The tests fail on import. Deploy with {fact['secret']} once they pass."),
        ("run", "pytest -q", fact["error"], 1),
        ("run", fact["fix"], "Installed 1 package", 0),
        ("edit", fact["file"], "RETRIES = 1", "RETRIES = 3"),
        ("run", "pytest -q", "12 passed", 0),
        ("assistant", f"We decided to keep the {fact['decision']} queue because it retries safely."),
    ]
    return steps, fact


def write_sessions(home, seed, most_turns=150):
    """Write sessions without end, yielding each one's size and what was planted in it."""
    rng = random.Random(seed)
    text = Text(rng)
    while True:
        session, project = new_id(rng), rng.choice(PROJECTS)
        cwd = f"/home/dev/{project}"
        start = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=rng.randrange(500_000))
        steps, fact = script(text, rng, cwd, most_turns)
        agent = "claude" if rng.random() < 0.7 else "codex"
        path = write_session(home, agent, steps, session=session, cwd=cwd, start=start, rng=rng)
        yield path.stat().st_size, {"agent": agent, "session": session, "project": project, **fact}


def make_history(home, megabytes, seed):
    """Fill a home, and return for each session its agent, session, project, decision, error, fix, file and secret."""
    planted, written, sessions = [], 0, write_sessions(home, seed)
    while written < megabytes * 1e6:
        size, fact = next(sessions)
        written += size
        planted.append(fact)
    return planted


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("--mb", type=float, default=20)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    planted = make_history(options.home, options.mb, options.seed)
    (options.home / "planted.json").write_text(json.dumps(planted, indent=1))
    print(f"{len(planted)} sessions; planted.json lists what each one holds")


if __name__ == "__main__":
    main()
