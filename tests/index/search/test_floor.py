"""A floor under recall's quality, with the default models, on a small made-up history.

Its sessions and questions are model-written. The floors lie a few questions under what is reached.
"""

import json
from pathlib import Path

from index.answers.recall import recall
from index.answers.related import Situation, related
from index.core.scope import EVERYTHING
from index.search.request import Request
from tests.support.memory import DAY, NOW, session


def lines_of(name):
    return [json.loads(line) for line in Path(__file__).with_name("shop").joinpath(name).read_text().splitlines()]


async def test_recall_keeps_above_its_floor(default_memory):
    sessions = lines_of("sessions.jsonl")
    await default_memory.add(*(session(one["id"], one["steps"], time=NOW - one["days_ago"] * DAY) for one in sessions))
    first = on_page = confident = admitted = injected = silent = 0

    for asked in lines_of("questions.jsonl"):  # 36 have an answer, and 8 have none
        results = recall(default_memory.view(), Request(asked["question"], NOW))
        recalled = related(default_memory.view(), Situation(asked["question"], NOW, EVERYTHING))
        if asked["gold"]:
            first += results.hits[0].source.session in asked["gold"]
            on_page += any(asked["answer"] in passage.text for hit in results.hits for passage in hit.passages)
            confident += results.confident
            injected += any(hit.source.session in asked["gold"] for hit in recalled)
        else:
            admitted += not results.confident
            silent += not recalled

    assert first >= 29
    assert on_page >= 26
    assert confident >= 22
    assert admitted >= 7
    assert injected >= 13
    assert silent >= 7
