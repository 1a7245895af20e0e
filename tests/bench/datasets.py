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
LOCOMO_KINDS = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop", 5: "adversarial"}


@dataclass(frozen=True)
class Question:
    id: str
    kind: str
    text: str
    gold: list[str]
    now: datetime | None = None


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

    def moment(text):
        return datetime.strptime(text, "%Y/%m/%d (%a) %H:%M").replace(tzinfo=UTC)

    for item in read_json(path):
        if "_abs" in item["question_id"]:
            continue
        haystack = zip(item["haystack_session_ids"], item["haystack_dates"], item["haystack_sessions"], strict=True)
        chats = [
            (name, moment(date), [(turn["role"], turn["content"]) for turn in turns]) for name, date, turns in haystack
        ]
        gold, now = item["answer_session_ids"], moment(item["question_date"])
        question = Question(item["question_id"], item["question_type"], item["question"], gold, now)
        yield Case(partial(write_chats, chats), [question], chats)


def coding(home, half):
    """One history, the real sessions under `home`."""

    def write(scratch):
        copy_history(home, scratch)
        return {}

    items = [json.loads(line) for line in CODING_QUESTIONS.read_text().splitlines()]
    held = {path.stem for path in home.glob(".claude/projects/*/*.jsonl")}
    if missing := {session for item in items for session in item["gold"]} - held:
        raise SystemExit(f"{home} lacks {len(missing)} of the sessions asked about. See tests/bench/README.md.")
    questions = [
        Question(str(number), item["kind"], item["question"], item["gold"])
        for number, item in enumerate(items, 1)
        if half in (item["half"], "all")
    ]
    yield Case(write, questions)
