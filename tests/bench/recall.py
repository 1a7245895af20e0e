"""Measure recall the way a user meets it: transcript files, `peer index --vectors`, then `peer search`.

A question is a hit at k when any of its gold sessions is among the first k.
"""

import argparse
import json
import random
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice
from pathlib import Path

from rich.console import Console
from rich.progress import track

from tests.bench import datasets
from tests.bench.table import markdown
from tests.bench.tools import add_tool_options, chosen_tools, copy_history
from tests.support.history import write_sessions


def parse(arguments):
    parser = argparse.ArgumentParser(prog="python -m tests.bench.recall", description=__doc__)
    parser.add_argument("dataset", choices=["locomo", "longmemeval", "coding"])
    parser.add_argument("path", type=Path, help="the data set's .json or .json.xz; for coding, the sessions' home")
    parser.add_argument("--out", type=Path, required=True, help="where to write a JSON line for each question and tool")
    parser.add_argument("--half", choices=["tune", "report", "all"], default="tune", help="of the coding questions")
    parser.add_argument("--sample", type=int, metavar="N", help="ask only N questions")
    parser.add_argument("--unrelated", type=int, default=0, metavar="N", help="add N made sessions to each history")
    parser.add_argument("--seed", type=int, default=1, help="for the sample and the unrelated sessions")
    parser.add_argument("--jobs", type=int, default=2, help="how many histories to work on at once")
    add_tool_options(parser)
    return parser.parse_args(arguments)


def load(options):
    if options.dataset == "coding":
        cases = list(datasets.coding(options.path, options.half))
    else:
        cases = list(getattr(datasets, options.dataset)(options.path))
    if options.sample:
        ids = [question.id for case in cases for question in case.questions]
        kept = set(random.Random(options.seed).sample(ids, min(options.sample, len(ids))))
        cases = [replace(case, questions=[q for q in case.questions if q.id in kept]) for case in cases]
    return [case for case in cases if case.questions]


def ask(case, tool, unrelated):
    """Return one row for each question. The tool sees the history and the question's text and date, nothing more."""
    rows = []
    with tool:
        names = case.write(tool.home)
        copy_history(unrelated, tool.home)
        tool.index()
        tool.settle()
        for question in case.questions:
            ranked = [names.get(session, session) for session in tool.rank(question.text, question.now)]
            rank = next((place for place, name in enumerate(ranked, 1) if name in question.gold), None)
            asked = {"tool": tool.name, "id": question.id, "kind": question.kind, "question": question.text}
            rows.append(asked | {"gold": question.gold, "ranked": ranked[:10], "rank": rank})
    shutil.rmtree(tool.home)
    return rows


def summary(rows):
    tools = list(dict.fromkeys(row["tool"] for row in rows))
    lines = []
    for kind in [*sorted({row["kind"] for row in rows}), "all"]:
        ranks = [
            [row["rank"] for row in rows if row["tool"] == tool and kind in (row["kind"], "all")] for tool in tools
        ]
        lines.append([kind, len(ranks[0]), *(f"{hits_at(1, each):.1f} / {hits_at(5, each):.1f}" for each in ranks)])
    return markdown(["Kind", "Questions", *(f"{tool}, hit@1 / hit@5" for tool in tools)], lines)


def hits_at(k, ranks):
    return 100 * sum(rank is not None and rank <= k for rank in ranks) / len(ranks)


def main(arguments):
    options = parse(arguments)
    cases, rows = load(options), []
    with tempfile.TemporaryDirectory(prefix="recall-") as folder, options.out.open("w") as out:
        scratch = Path(folder)
        unrelated = scratch / "unrelated"
        list(islice(write_sessions(unrelated, options.seed, most_turns=1), options.unrelated))
        work = [
            (case, kind(executable, scratch / f"{kind.name}-{number}"), unrelated)
            for kind, executable in chosen_tools(options, scratch).items()
            for number, case in enumerate(cases)
        ]
        with ThreadPoolExecutor(options.jobs) as pool:
            results = pool.map(lambda job: ask(*job), work)
            for answered in track(results, "Histories", len(work), console=Console(stderr=True), transient=True):
                out.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in answered)
                out.flush()
                rows += answered
    print(summary(rows))


if __name__ == "__main__":
    main(sys.argv[1:])
