"""Fit `RELATED` in `index/search/weights.py`: whether an earlier session would help with a prompt.

It uses the labelled prompts of the tuning half, and that half's questions as if they were sent as prompts.
"""

import argparse
from itertools import count
from pathlib import Path

import numpy as np

from index.answers.related import Situation, scored_candidates
from index.core.scope import EVERYTHING, UNRESTRICTED, Scope
from index.reader.index import Index
from index.reader.view import IndexView
from peer.agents.kit.hook_event import SEARCHED_PROMPT
from peer.memory.places import is_on_default_branch, place_of
from tests.bench.fitting import Example, columns
from tests.bench.indexed import Histories
from tests.bench.prompts import replayed
from tests.bench.weights import coding_questions, refit, small_memory_questions
from tests.support.machines import PEER
from tests.support.memory import DAY, NOW

QUESTION_SHARE = 0.2
numbers = count()


def examples_of(dataset, share, view, situation, helpful):
    """Yield for each candidate the choice between naming it and not."""
    history = next(numbers)
    for candidate in scored_candidates(view, situation):
        helps = candidate.source.session in helpful
        yield Example(dataset, history, share, columns([candidate.features, {}]), np.array([helps, not helps]))


def prompt_examples(folder, models):
    for replay, (session, moment, helpful) in replayed(PEER, folder, "tune"):
        data = replay.peer.machine.data
        view = IndexView(Index.open(data / "index", data / "log.db", models), UNRESTRICTED)
        place = place_of(str(replay.checkout.folder))
        branch = "" if is_on_default_branch(place) else place.branch
        prompt = moment.payload["prompt"][:SEARCHED_PROMPT]
        situation = Situation(prompt, int(moment.time * 1000), Scope(without_session=session.id), branch)
        yield from examples_of("prompts", 1, view, situation, helpful)


def question_examples(folder, histories):
    tuning = [asked for asked in coding_questions(histories, folder) if asked.dataset == "coding"]
    for asked in tuning + small_memory_questions(histories, tuning):
        situation = Situation(asked.question.text, NOW + 100 * DAY, EVERYTHING)
        yield from examples_of("questions", QUESTION_SHARE, asked.view, situation, asked.question.gold)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.bench.prompt_weights", description=__doc__)
    parser.add_argument("folder", type=Path, help="as for tests.bench.prompts")
    parser.add_argument("--keep", type=Path, required=True, help="as for tests.bench.weights")
    options = parser.parse_args()
    histories = Histories(options.keep)
    folder = options.folder.absolute()
    refit("RELATED", [*prompt_examples(folder, histories.models), *question_examples(folder, histories)])


if __name__ == "__main__":
    main()
