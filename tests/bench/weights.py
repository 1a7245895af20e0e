"""Fit `index/search/weights.py`: a softmax over each question's candidates, by Newton's method.

The histories are indexed in this process, and the features are the product's own.
"""

import argparse
import asyncio
import shutil
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from index.models.library import DEFAULT, Models
from index.reader import Index
from index.search import matching, relevance, weights
from index.search.query import parse
from index.search.reading import Reader
from index.search.request import Request
from index.search.texts import Texts
from tests.bench import datasets
from tests.bench.tools import Peer
from tests.support.machines import PEER
from tests.support.memory import NOW, Memory, session

SHARES = {"locomo": 1, "longmemeval": 3, "coding": 4}  # of one question, so that the small sets are heard
PENALTY = 0.15
FOLDS = 5


class Example(NamedTuple):
    dataset: str
    history: int
    question: str
    features: list[dict[str, float]]
    gold: list[bool]


def example(dataset, history, index, question):
    """Take more candidates through each pass than the product does, so that other weights can be judged."""
    request = Request(question.text, int(question.now.timestamp() * 1000) if question.now else NOW)
    filters = matching.filters_of(index, request)
    evidence = relevance.evidence_for(index, index.text.snapshot, filters, parse(request.text), request.now)
    ranking = relevance.Ranking(evidence.candidates(relevance.CANDIDATES))
    read = ranking.contenders(relevance.READ + 4, np.inf)
    Reader(Texts(index), request.text, evidence.terms, index.models.words).read(read)
    ranking.weigh(len(read), weights.READ)
    close = ranking.contenders(relevance.RERANKED + 1, relevance.RERANKED_WITHIN + 0.5)
    if len(close) > 1:
        relevance.rerank(index.models.reranker, request.text, close)
    gold = [one.source.session in question.gold for _, one in ranking.order]
    return Example(dataset, history, question.text, [one.features for _, one in ranking.order], gold)


async def chat_examples(dataset, path, models, scratch):
    found = []
    for number, case in enumerate(getattr(datasets, dataset)(path)):
        memory = await Memory.open(scratch / "chat", models)
        kinds, drafts = {"user": "prompt", "assistant": "reply"}, []
        for name, start, turns in case.chats:
            steps = [(kinds[role], text) for role, text in turns]
            drafts.append(session(name, steps, time=int(start.timestamp() * 1000)))
        await memory.add(*drafts)
        found += [example(dataset, number, memory.index, question) for question in case.questions]
        await memory.close()
        shutil.rmtree(memory.folder)
    return found


def coding_examples(home, models, scratch):
    (case,) = datasets.coding(home, "tune")
    with Peer(PEER, scratch / "coding") as peer:
        case.write(peer.home)
        peer.settle()
        index = Index.open(peer.machine.data / "index", peer.machine.data / "log.db", models)
        return [example("coding", number, index, question) for number, question in enumerate(case.questions)]


def arrays(examples, names, needed):
    """Return the features, which candidates are gold, and which of them reached the pass that gives `needed`."""
    shape = len(examples), max(len(one.gold) for one in examples)
    features, gold, present = np.zeros((*shape, len(names))), np.zeros(shape, bool), np.zeros(shape, bool)
    for row, one in enumerate(examples):
        for column, values in enumerate(one.features):
            features[row, column] = [values.get(name, 0) for name in names]
            gold[row, column], present[row, column] = one.gold[column], needed in values
    return features, gold, present


def fit(examples, names, needed):
    features, gold, present = arrays(examples, names, needed)
    usable = (gold & present).any(axis=1)
    shares = np.array([SHARES[one.dataset] for one in examples])[usable, None]
    features, gold, present, found = features[usable], gold[usable], present[usable], np.zeros(len(names))
    for _ in range(15):
        odds = np.where(present, features @ found, -np.inf)
        chances = np.exp(odds - odds.max(axis=1, keepdims=True))
        chances /= chances.sum(axis=1, keepdims=True)
        wanted = chances * gold / (chances * gold).sum(axis=1, keepdims=True)
        slope = np.einsum("qc,qcf->f", (chances - wanted) * shares, features) + PENALTY * found
        centred = (features - np.einsum("qc,qcf->qf", chances, features)[:, None]).reshape(-1, len(names))
        curve = centred.T @ (centred * (chances * shares).reshape(-1, 1)) + PENALTY * np.eye(len(names))
        found -= np.linalg.solve(curve, slope)
    return {name: round(float(value), 2) for name, value in zip(names, found, strict=True)}


def held_out(examples, names, needed):
    """Return each data set's hit@1 under weights that were fitted without the question's history."""
    hits = {dataset: [] for dataset in SHARES}
    for fold in range(FOLDS):
        found = fit([one for one in examples if one.history % FOLDS != fold], names, needed)
        tested = [one for one in examples if one.history % FOLDS == fold]
        features, gold, present = arrays(tested, names, needed)
        named = weights.NAMED * arrays(tested, ["named"], needed)[0][..., 0]
        best = np.where(present, features @ list(found.values()) + named, -1e9).argmax(axis=1)
        for one, hit in zip(tested, gold[range(len(tested)), best], strict=True):
            hits[one.dataset].append(hit)
    return {dataset: round(100 * float(np.mean(found)), 1) for dataset, found in hits.items()}


def report(examples):
    for name, needed in ("GLANCE", "length"), ("READ", "sentences"), ("RERANKED", "reranker"):
        names = list(getattr(weights, name))
        print(f"{name} = {fit(examples, names, needed)}  # {held_out(examples, names, needed)}")


async def main(arguments):
    parser = argparse.ArgumentParser(prog="python -m tests.bench.weights", description=__doc__)
    for dataset in SHARES:
        parser.add_argument(dataset, type=Path, help="as for tests.bench.recall")
    options, models = parser.parse_args(arguments), Models(DEFAULT)
    with tempfile.TemporaryDirectory(prefix="weights-") as folder:
        examples = coding_examples(options.coding, models, Path(folder))
        for dataset in "locomo", "longmemeval":
            examples += await chat_examples(dataset, getattr(options, dataset), models, Path(folder))
    report(examples)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:]))
