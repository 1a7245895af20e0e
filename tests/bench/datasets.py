"""The recall benchmarks as histories and questions about them. Only dialogue and dates are written to a history."""

import json
import lzma
import random
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from tests.bench.tools import copy_history
from tests.support.transcripts import new_id, write_session

CODING_QUESTIONS = Path(__file__).with_name("coding_questions.jsonl")
CODING_PROMPTS = Path(__file__).with_name("coding_prompts.jsonl")
REPOSITORIES = "cli", "context-evaluator"
LOCOMO_KINDS = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop", 5: "adversarial"}


@dataclass(frozen=True)
class Question:
    id: str
    kind: str
    text: str
    gold: list[str]  # none for a question about something that never happened
    now: datetime | None = None
    answers: Sequence[str] = ()  # see `answer_words`


@dataclass(frozen=True)
class Case:
    """One history. `write(home)` saves it, and returns the data set's name for each session id that it made up."""

    write: Callable[[Path], dict[str, str]]
    questions: list[Question]
    chats: Sequence[tuple[str, datetime, list[tuple[str, str]]]] = ()


def read_json(path):
    return json.loads(lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes())


def write_chats(chats, home):
    """Save (name, start, turns) as Claude Code sessions under random ids, since a name can give the answer away."""
    rng, names = random.Random(0), {}
    for name, start, turns in chats:
        session = new_id(rng)
        write_session(home, "claude", turns, session=session, cwd="/home/dev/chat", start=start)
        names[session] = name
    return names


def locomo(path):
    """One history for each conversation, in which both speakers are the user."""
    for sample in read_json(path):
        conversation = sample["conversation"]
        chats = [
            (
                name,
                datetime.strptime(conversation[f"{name}_date_time"], "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC),
                [("user", f"{turn['speaker']}: {turn['text']}") for turn in turns],
            )
            for name, turns in conversation.items()
            if re.fullmatch(r"session_\d+", name)
        ]
        questions = []
        for number, item in enumerate(sample["qa"]):
            gold = sorted({f"session_{n}" for n in re.findall(r"D(\d+):\d+", " ".join(item["evidence"]))})
            if gold:
                kind = LOCOMO_KINDS[item["category"]]
                questions.append(Question(f"{sample['sample_id']}/{number}", kind, item["question"], gold))
        yield Case(partial(write_chats, chats), questions, chats)


def longmemeval(path):
    """One history for each question, leaving out those that have no answer."""

    def parse_date(text):
        return datetime.strptime(text, "%Y/%m/%d (%a) %H:%M").replace(tzinfo=UTC)

    for item in read_json(path):
        if "_abs" in item["question_id"]:
            continue
        haystack = zip(item["haystack_session_ids"], item["haystack_dates"], item["haystack_sessions"], strict=True)
        chats = [
            (name, parse_date(date), [(turn["role"], turn["content"]) for turn in turns])
            for name, date, turns in haystack
        ]
        gold, now = item["answer_session_ids"], parse_date(item["question_date"])
        question = Question(item["question_id"], item["question_type"], item["question"], gold, now)
        yield Case(partial(write_chats, chats), [question], chats)


def labelled(path, repository, halves):
    """Return the lines of a file of labels that are about one repository and in one of some halves."""
    items = map(json.loads, path.read_text().splitlines())
    return [item for item in items if item["repository"] == repository and item["half"] in halves]


def coding(folder, halves):
    """One history for each repository, the real sessions under `folder/REPOSITORY`."""
    for repository in REPOSITORIES:
        home = folder / repository
        items = labelled(CODING_QUESTIONS, repository, halves)
        held = {path.stem for path in home.glob(".claude/projects/*/*.jsonl")}
        if missing := {session for item in items for session in item["gold"]} - held:
            raise SystemExit(f"{home} lacks {len(missing)} of the sessions asked about. See tests/bench/README.md.")
        questions = [
            Question(f"{repository}/{number}", item["kind"], item["question"], item["gold"], answers=item["answers"])
            for number, item in enumerate(items, 1)
        ]
        yield Case(partial(copy_sessions, home), questions)


def copy_sessions(home, scratch):
    copy_history(home, scratch)
    return {}
