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
from tests.bench.answer_words import holds_answer
from tests.bench.table import markdown
from tests.bench.tools import add_tool_options, chosen_tools, copy_history
from tests.support.history import write_sessions


def parse(arguments):
    parser = argparse.ArgumentParser(prog="python -m tests.bench.recall", description=__doc__)
    parser.add_argument("dataset", choices=["locomo", "longmemeval", "coding"])
    parser.add_argument("path", type=Path, help="the data set's .json or .json.xz; for coding, a folder of homes")
    parser.add_argument("--out", type=Path, required=True, help="where to write a JSON line for each question and tool")
    parser.add_argument("--half", choices=["tune", "report", "extra"], default="tune", help="of the coding questions")
    parser.add_argument("--sample", type=int, metavar="N", help="ask only N questions")
    parser.add_argument("--unrelated", type=int, default=0, metavar="N", help="add N made sessions to each history")
    parser.add_argument("--seed", type=int, default=1, help="for the sample and the unrelated sessions")
    parser.add_argument("--jobs", type=int, default=2, help="how many histories to work on at once")
    add_tool_options(parser)
    return parser.parse_args(arguments)


def load(options):
    if options.dataset == "coding":
        cases = list(datasets.coding(options.path, [options.half]))
    else:
        cases = list(getattr(datasets, options.dataset)(options.path))
    if options.sample:
        ids = [question.id for case in cases for question in case.questions]
        kept = set(random.Random(options.seed).sample(ids, min(options.sample, len(ids))))
        for number, case in enumerate(cases):
            cases[number] = replace(case, questions=[question for question in case.questions if question.id in kept])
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
            sessions, confident = tool.answer(question.text, question.now)
            ranked = [names.get(session, session) for session in sessions]
            rank = next((place for place, name in enumerate(ranked, 1) if name in question.gold), None)
            asked = {"tool": tool.name, "id": question.id, "kind": question.kind, "question": question.text}
            row = asked | {"gold": question.gold, "ranked": ranked[:10], "rank": rank, "confident": confident}
            if question.answers:
                row["on_page"] = holds_answer(tool.page(question.text), question.answers)
            rows.append(row)
    shutil.rmtree(tool.home)
    return rows


def summary(rows):
    """Return a table of each tool's hit rates, for each kind of question and for all."""
    rows = [row for row in rows if row["gold"]]
    tools = list(dict.fromkeys(row["tool"] for row in rows))
    lines = []
    for kind in [*sorted({row["kind"] for row in rows}), "all"]:
        of_kind = [row for row in rows if kind in (row["kind"], "all")]
        ranks_by_tool = [[row["rank"] for row in of_kind if row["tool"] == tool] for tool in tools]
        rates = [f"{hits_at(1, ranks):.1f} / {hits_at(5, ranks):.1f}" for ranks in ranks_by_tool]
        lines.append([kind, len(ranks_by_tool[0]), *rates])
    return markdown(["Kind", "Questions", *(f"{tool}, hit@1 / hit@5" for tool in tools)], lines)


def usefulness(rows):
    """Return a table of how often each tool gives the answer's own words, and knows whether it has an answer."""
    lines = []
    for tool in dict.fromkeys(row["tool"] for row in rows):
        own = [row for row in rows if row["tool"] == tool]
        on_page = [row["on_page"] for row in own if "on_page" in row]
        admitted = [not row["confident"] for row in own if not row["gold"]]
        confident = [row["confident"] for row in own if row["rank"] == 1]
        lines.append([tool, *(f"{sum(outcomes)} of {len(outcomes)}" for outcomes in (on_page, admitted, confident))])
    return markdown(["Tool", "Answer on the first page", "Says it knows nothing", "Confident when right"], lines)


def hits_at(k, ranks):
    return 100 * sum(rank is not None and rank <= k for rank in ranks) / len(ranks)


def main(arguments):
    options = parse(arguments)
    cases = load(options)
    rows = []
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
    print(summary(rows), usefulness(rows), sep="\n\n")


if __name__ == "__main__":
    main(sys.argv[1:])
