"""How many of the exact ten nearest passages the HNSW graph finds, for the coding questions.

The data folder is one in which `peer index --vectors` and then `peer stop` have been run.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np

from index.models.library import DEFAULT, Models
from index.reader.index import Index
from index.vectors.hnsw import Graph, graph_width
from index.vectors.nearest import nearest, scanned
from index.vectors.table import stored_digests, stored_model, vectors_of
from tests.bench.datasets import CODING_QUESTIONS

TOP = 10


def measure(folder):
    index = Index.open(folder / "index", folder / "log.db", Models(DEFAULT))
    model, width = stored_model(index.db)
    stored = stored_digests(index.db)
    if not len(stored):
        raise SystemExit("There are no vectors. Run `peer index --vectors`, then `peer stop`.")
    graph = Graph(index.folder, model, graph_width(width, len(stored)))
    for digests, vectors in vectors_of(index.db, np.setdiff1d(stored, graph.labels()).tolist()):
        graph.add(digests, vectors)
    questions = [json.loads(line)["question"] for line in CODING_QUESTIONS.read_text().splitlines()]
    vectors = index.models.embedder.embed(questions, is_query=True)
    began = time.process_time()
    results = [nearest(index.db, graph, vector, TOP) for vector in vectors]
    milliseconds = 1000 * (time.process_time() - began) / len(vectors)
    correct = 0
    for vector, passages in zip(vectors, results, strict=True):
        # Repeated text gives equal vectors, so any passage as near as the exact tenth counts.
        threshold = scanned(index.db, vector, TOP)[-1].cosine - 1e-5
        correct += sum(passage.cosine >= threshold for passage in passages)
    share = correct / TOP / len(vectors)
    print(f"{share:.1%} of the exact top {TOP} among {len(graph):,} vectors, in {milliseconds:.1f} CPU ms each")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tests.bench.nearest", description=__doc__)
    parser.add_argument("folder", type=Path)
    measure(parser.parse_args().folder)
