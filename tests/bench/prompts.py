"""Whether the prompt hook names an earlier session that would help, and is silent when there is none.

The labelled prompts are sent in the order of time, each against what came before it, with the repository checked out.
"""

import argparse
import json
import tempfile
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from crdt.sessions import session_subject
from index.core.ids import printed_id
from tests.bench import datasets
from tests.bench.replay import DejaReplay, Moment, Replay, Session
from tests.bench.table import markdown
from tests.support.machines import PEER


class Prompt(NamedTuple):
    session: Session
    moment: Moment
    helpful: list[str]


def labelled_prompts(replay, repository, half):
    prompts = []
    for item in datasets.labelled(datasets.CODING_PROMPTS, repository, [half]):
        session = replay.sessions[item["session"]]
        records = (json.loads(line) for _, line in session.unwritten if item["record"].encode() in line)
        stamp = next(record["timestamp"] for record in records if record.get("uuid") == item["record"])
        time = datetime.fromisoformat(stamp).timestamp()
        moment = next(moment for moment in session.moments if "prompt" in moment.payload and moment.time >= time)
        prompts.append(Prompt(session, moment, item["helpful"]))
    return sorted(prompts, key=lambda prompt: prompt.moment.time)


def replayed(executable, folder, half, kind=Replay):
    """Yield a replay at the moment of each labelled prompt, with that prompt."""
    for repository in datasets.REPOSITORIES:
        with (
            tempfile.TemporaryDirectory() as scratch,
            kind(executable, folder / repository, folder / f"{repository}.git", Path(scratch)) as replay,
        ):
            for prompt in labelled_prompts(replay, repository, half):
                replay.go_to(prompt.moment.time, prompt.moment.branch)
                yield replay, prompt


def is_named(session, text):
    return printed_id(session_subject("claude", session)) in text or session[:8] in text


def outcome(replay, prompt):
    """Send a prompt after its session's start, and return the sessions that the hook named."""
    replay.hook(prompt.session, prompt.session.moments[0].payload)
    text = replay.hook(prompt.session, prompt.moment.payload)
    named = [name for name in replay.sessions if name != prompt.session.id and is_named(name, text)]
    return {"prompt": prompt.moment.payload["prompt"], "helpful": prompt.helpful, "named": named, "text": text}


def summary(rows):
    helped = [not set(row["named"]).isdisjoint(row["helpful"]) for row in rows if row["helpful"]]
    silent = [not row["text"] for row in rows if not row["helpful"]]
    right = [name in row["helpful"] for row in rows for name in row["named"]]
    counts = [f"{sum(outcomes)} of {len(outcomes)}" for outcomes in (helped, silent, right)]
    return markdown(["Names a helpful session", "Silent when there is none", "Named sessions that help"], [counts])


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.bench.prompts", description=__doc__)
    parser.add_argument("folder", type=Path, help="with the homes and the git repositories")
    parser.add_argument("--half", choices=["tune", "report"], default="tune")
    parser.add_argument("--peer", type=Path, default=PEER, help="the `peer` to measure (default: this checkout)")
    parser.add_argument("--out", type=Path, required=True, help="where to write a JSON line for each prompt")
    parser.add_argument("--deja", type=Path, metavar="BINARY", help="measure deja-vu instead")
    options = parser.parse_args()
    executable, kind = (options.deja, DejaReplay) if options.deja else (options.peer, Replay)
    rows = [outcome(*step) for step in replayed(executable.absolute(), options.folder.absolute(), options.half, kind)]
    options.out.write_text("".join(json.dumps(row) + "\n" for row in rows))
    print(summary(rows))


if __name__ == "__main__":
    main()
