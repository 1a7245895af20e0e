"""A history to measure on, and queries drawn from it by seed, so that no run asks what another was tuned to."""

import json
import re
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Query:
    keywords: str
    question: str
    cwd: str


@dataclass(frozen=True)
class Workload:
    name: str
    home: Path
    queries: list[Query]


def workload(name, home, rng, count):
    """Take each query from a prompt in a Claude Code session: two of its words, and a dozen made into a question."""
    paths = sorted(home.glob(".claude/projects/*/*.jsonl"))
    rng.shuffle(paths)
    queries = []
    for path in paths:
        if prompts := list(wordy_prompts(path)):
            words, cwd = rng.choice(prompts)
            start = rng.randrange(len(words) - 9)
            keywords = rng.sample(long_words(words), 2)
            queries.append(Query(" ".join(keywords), f"why did we {' '.join(words[start : start + 10])}?", cwd))
        if len(queries) == count:
            return Workload(name, home, queries)
    raise SystemExit(f"{home} holds too few Claude Code sessions to draw {count} queries from.")


def long_words(words):
    return sorted({word for word in words if len(word) > 4})


def wordy_prompts(path):
    with path.open("rb") as lines:
        for line in lines:
            if b'"role":"user"' in line and b"tool_result" not in line:
                record = json.loads(line)
                text = record.get("message", {}).get("content")
                if isinstance(text, str) and not text.startswith("<") and not record.get("isMeta"):
                    words = re.findall(r"[a-z]+", text.lower())
                    if len(words) >= 12 and len(long_words(words)) >= 2:
                        yield words, record["cwd"]
