"""Fit the weights of `index/search/weights.py` for questions, and cross-validate them.

The features are the product's own. Each step uses the weights that the steps before it fitted.
"""

import argparse
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from index.core.scope import EVERYTHING, Scope
from index.models.library import Models
from index.reader.texts import Texts
from index.reader.view import IndexView
from index.search import engine, matching, passage_order, relevance, weights
from index.search.confidence import evidence_of
from index.search.query import parse
from index.search.request import LEAST_CONFIDENCE, Request
from tests.bench import datasets
from tests.bench.answer_words import fingerprint, holds_answer
from tests.bench.fitting import Example, columns, fit, held_out, odds_of, summary
from tests.bench.indexed import Histories
from tests.support.memory import NOW

SHARES = {"locomo": 0.6, "longmemeval": 3, "coding": 4, "extra": 2}  # of one question, so that small sets count too
ABSENT_SHARE = 4
SMALL_MEMORY = 6  # sessions
NOT_FITTED = "named", "recency", "files"
HIDDEN_SHARE = 0.15  # other sessions often answer such a question in part


class Asked(NamedTuple):
    dataset: str
    history: int
    view: IndexView
    question: datasets.Question
    scope: Scope = EVERYTHING

    @property
    def request(self):
        now = int(self.question.now.timestamp() * 1000) if self.question.now else NOW
        return Request(self.question.text, now, self.scope)

    def first_pass(self):
        request = self.request
        filters = matching.filters_of(self.view, request)
        retriever = relevance.retriever_for(
            self.view, self.view.text.snapshot, filters, parse(request.text), request.now
        )
        return relevance.first_pass(retriever, request.limit)

    def are_gold(self, candidates):
        return np.array([candidate.source.session in self.question.gold for candidate in candidates], bool)

    def example(self, features, wanted, groups=None):
        return Example(self.dataset, self.history, SHARES[self.dataset], features, wanted, groups)


def coding_questions(histories, folder):
    for dataset, half in ("coding", "tune"), ("extra", "extra"):
        for repository, case in zip(datasets.REPOSITORIES, datasets.coding(folder, [half]), strict=True):
            view = histories.view(repository, case)
            yield from (Asked(dataset, number, view, question) for number, question in enumerate(case.questions))


def chat_questions(histories, dataset, path):
    for number, case in enumerate(getattr(datasets, dataset)(path)):
        view = histories.view(f"{dataset}-{number}", case)
        yield from (Asked(dataset, number, view, question) for question in case.questions)


def first_pass_example(asked):
    table = asked.first_pass()
    features = {name: table.column(name) for name in weights.FIRST_PASS}
    return asked.example(features, asked.are_gold(table.candidates)[table.owners], table.owners)


def second_pass_example(asked):
    table = asked.first_pass()
    close = relevance.leading(table.ranked(weights.FIRST_PASS))
    relevance.read_closely(table.retriever, Texts(asked.view), asked.question.text, close)
    return asked.example(columns([candidate.features for candidate in close]), asked.are_gold(close))


def gold_passages(asked):
    """Yield the texts and the features of the best passages of each session that answers a question."""
    texts = Texts(asked.view)
    for candidate in asked.first_pass().ranked(weights.FIRST_PASS):
        if candidate.source.session in asked.question.gold:
            hit = relevance.hit_of(candidate, 1)
            yield [
                (passage_order.text_at(texts, hit, one), features)
                for one, features in passage_order.features_of(texts, hit, asked.question.text)
            ]


def answering_passages(asked):
    return (text for found in gold_passages(asked) for text, _ in found if holds_answer(text, asked.question.answers))


def passage_examples(asked):
    for found in gold_passages(asked):
        wanted = np.array([holds_answer(text, asked.question.answers) for text, _ in found])
        if wanted.any():
            yield asked.example(columns([features for _, features in found]), wanted)


def confidence_examples(asked):
    """Yield a choice between being confident and not, unless the answer exists but was not found."""
    table = asked.first_pass()
    ranked = table.ranked(weights.FIRST_PASS)
    is_answered = asked.are_gold(ranked[:3]).any()
    if ranked and (is_answered or not asked.question.gold):
        features = columns([evidence_of(table.retriever, ranked), {}])
        share = {"absent": ABSENT_SHARE, "hidden": HIDDEN_SHARE}.get(asked.question.kind, 1)
        yield Example(asked.dataset, asked.history, share, features, np.array([is_answered, not is_answered]))


def asked_elsewhere(questions):
    """Return each question put to another history, where nothing answers it."""
    views = list(dict.fromkeys(asked.view for asked in questions))
    following = dict(zip(views, [*views[1:], views[0]], strict=True))
    return [
        Asked(f"{asked.dataset} elsewhere", asked.history, following[asked.view], replace(asked.question, gold=[]))
        for asked in questions
    ]


def with_answer_hidden(asked):
    """Return a question that is put to its history without the sessions that answer it, which is a near miss."""
    others = [source.subject for source in asked.view.sources() if source.session not in asked.question.gold]
    question = replace(asked.question, kind="hidden", gold=[])
    return Asked("answer hidden", asked.history, asked.view, question, Scope(subjects=others))


def small_memory_questions(histories, questions):
    """Return questions about memories as small as a newcomer's: each holds only the passages with a few answers."""
    answered = [(asked.question, text) for asked in questions for text in islice(answering_passages(asked), 1)]
    found = []
    for number in range(len(answered) // SMALL_MEMORY):
        held = answered[number :: len(answered) // SMALL_MEMORY]
        chats = [(question.gold[0], datetime.now(UTC), [("assistant", text)]) for question, text in held]
        name = fingerprint(str([text for _, text in held])).partition(":")[2]  # other weights choose other passages
        view = histories.view(f"small-{name}", datasets.Case(None, [], chats))
        found += [Asked("small", number, view, question) for question, _ in held]
    return found + asked_elsewhere(found)


def searched(asked):
    """Return a whole search's hits as an example, with odds that keep their order."""
    hits = engine.search(asked.view, asked.request).hits
    return asked.example({}, asked.are_gold(hits)), -np.arange(len(hits), dtype=float)


def refit(name, examples):
    """Fit one set of weights, print it, and let the product use it from here on."""
    current = getattr(weights, name)
    fixed = {feature: current[feature] for feature in NOT_FITTED if feature in current}
    print(f"# {summary(held_out(examples, current, fixed))}")
    current.update(fit(examples, current, fixed))
    print(f"{name} = {current}", flush=True)


def refit_confidence(name, questions):
    examples = [example for asked in questions for example in confidence_examples(asked)]
    refit(name, examples)
    least_odds = np.log(LEAST_CONFIDENCE / (1 - LEAST_CONFIDENCE))
    for dataset in dict.fromkeys(example.dataset for example in examples):
        for is_answered in True, False:
            chosen = [one for one in examples if one.dataset == dataset and one.wanted[0] == is_answered]
            if not chosen:
                continue
            confident = sum(odds_of(one, getattr(weights, name))[0] >= least_odds for one in chosen)
            print(f"# {dataset}: confident on {confident} of {len(chosen)} {'answered' if is_answered else 'others'}")


def refit_confidences(histories, coding, chat):
    tuning = [asked for asked in coding if asked.dataset == "coding"]
    judged = [*coding, *chat, *asked_elsewhere(tuning), *asked_elsewhere(chat)]
    judged += [with_answer_hidden(asked) for asked in tuning if asked.question.gold]
    judged += small_memory_questions(histories, tuning)
    refit_confidence("CONFIDENCE", judged)
    for asked in judged:
        asked.view.models = Models()
    refit_confidence("CONFIDENCE_BY_WORDS", judged)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.bench.weights", description=__doc__)
    for dataset in "locomo", "longmemeval", "coding":
        parser.add_argument(dataset, type=Path, help="as for tests.bench.recall")
    parser.add_argument("--keep", type=Path, required=True, help="a folder for the indexes and their vectors")
    options = parser.parse_args()
    histories = Histories(options.keep)
    coding = list(coding_questions(histories, options.coding))
    locomo = list(chat_questions(histories, "locomo", options.locomo))
    longmemeval = list(chat_questions(histories, "longmemeval", options.longmemeval))
    answerable = [asked for asked in coding + locomo + longmemeval if asked.question.gold]
    print(f"# Whole searches, with the present weights: {summary(map(searched, answerable))}")
    refit("FIRST_PASS", list(map(first_pass_example, answerable)))
    refit("SECOND_PASS", list(map(second_pass_example, answerable)))
    refit("PASSAGE", [example for asked in coding for example in passage_examples(asked)])
    refit_confidences(histories, coding, locomo[::6])


if __name__ == "__main__":
    main()
