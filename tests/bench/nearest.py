"""How many of the exact ten nearest passages the HNSW graph finds, for the coding questions.

The data folder is one that `peer index --vectors` has filled, and whose peer has been stopped.
"""

import argparse
import json
import time
from pathlib import Path

from index.models.library import DEFAULT, Models
from index.reader import Index
from index.vectors.hnsw import Graph, graph_width
from index.vectors.nearest import nearest, scanned
from index.vectors.table import rows_where, stored_model
from tests.bench.datasets import CODING_QUESTIONS

TOP = 10


def measure(folder):
    index = Index.open(folder / "index", folder / "log.db", Models(DEFAULT))
    model, width = stored_model(index.db)
    count = sum(len(rows.at) for rows in rows_where(index.db, width, "1"))
    index.graph = Graph(index.folder, model, graph_width(width, count))
    if not index.graph:
        raise SystemExit("There is no graph. Run `peer index --vectors`, then `peer stop`.")
    questions = [json.loads(line)["question"] for line in CODING_QUESTIONS.read_text().splitlines()]
    vectors = index.models.embedder.embed(questions, asking=True)
    began = time.process_time()
    found = [nearest(index, vector, TOP) for vector in vectors]
    each = (time.process_time() - began) / len(vectors)
    # Repeated text gives equal vectors, and any of them is as good as another.
    bars = [scanned(index, vector, TOP)[-1].cosine - 1e-5 for vector in vectors]
    share = sum(one.cosine >= bar for near, bar in zip(found, bars, strict=True) for one in near) / TOP / len(vectors)
    print(f"{share:.1%} of the exact top {TOP} among {len(index.graph):,} vectors, in {each * 1000:.1f} CPU ms each")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tests.bench.nearest", description=__doc__)
    parser.add_argument("folder", type=Path)
    measure(parser.parse_args().folder)
