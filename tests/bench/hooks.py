"""What hooks inject into real sessions, and what that costs in tokens.

    python -m tests.bench.hooks HOME --repository PATH [--part 0.75 1] [--save FILE]

Each session of the chosen part is replayed against only what came before it, in a checkout of the repository.
"""

import argparse
import json
import re
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from peer.runtime.tokens import CHARACTERS_PER_TOKEN
from tests.bench.replay import Replay
from tests.bench.table import markdown
from tests.support.machines import PEER

PIECE_START = re.compile(r"^(?=- )", re.M)  # the lines within a piece are indented
LATER_PROMPTS = 3


def injections_into(replay, sessions):
    """Yield a record of each piece that is injected: its cause, and what the person asked for next."""
    moments = [(moment, session) for session in sessions for moment in session.moments]
    for moment, session in sorted(moments, key=lambda pair: pair[0].time):
        # Indexing before each of many thousand tool calls would take too long.
        if "tool_name" not in moment.payload:
            replay.go_to(moment.time, moment.branch)
        elif moment.branch != replay.checkout.at[1]:
            replay.checkout.go_to(moment.time, moment.branch)
        if not (text := replay.hook(session, moment.payload)):
            continue
        prompts = [later for later in session.moments if "prompt" in later.payload and later.time >= moment.time]
        for reason, piece in zip(replay.last_reasons(), PIECE_START.split(text)[1:], strict=True):
            yield {
                "session": session.id,
                "time": moment.time,
                "branch": moment.branch,
                "cause": moment.payload,
                "kind": re.sub(r" \(.*", "", reason["reason"]),
                "source": reason["id"],
                "text": piece.encode()[: reason["bytes"]].decode(errors="ignore").strip(),
                "next_prompts": [later.payload["prompt"] for later in prompts[:LATER_PROMPTS]],
            }


def tokens_of(pieces):
    return sum(len(piece["text"].encode()) for piece in pieces) // CHARACTERS_PER_TOKEN


def report(sessions, pieces):
    calls = Counter(moment.payload["hook_event_name"] for session in sessions for moment in session.moments)
    by_kind = defaultdict(list)
    for piece in pieces:
        by_kind[piece["cause"]["hook_event_name"], piece["kind"]].append(piece)
    rows = [
        (event, calls[event], kind, len(found), tokens_of(found) // len(found))
        for (event, kind), found in sorted(by_kind.items())
    ]
    print(markdown(["Hook", "Calls", "Reason", "Pieces", "Tokens for each"], rows))
    print(f"\n{len(sessions)} sessions, {tokens_of(pieces) / calls['UserPromptSubmit']:.0f} tokens a turn")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("history", type=Path, metavar="HOME")
    parser.add_argument("--repository", type=Path, required=True, help="the sessions' git repository")
    parser.add_argument("--part", type=float, nargs=2, default=(0.75, 1), help="of the sessions, in the order of time")
    parser.add_argument("--peer", type=Path, default=PEER, help="the `peer` to measure (default: this checkout)")
    parser.add_argument("--settings", type=Path, help="a settings.toml to use")
    parser.add_argument("--save", type=Path, help="write each piece and its cause here as JSON lines, for judging")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as scratch,
        Replay(options.peer.absolute(), options.history, options.repository, Path(scratch)) as replay,
    ):
        if options.settings:
            replay.peer.machine.configure(options.settings.read_text())
        first, last = (int(share * len(replay.sessions)) for share in options.part)
        sessions = list(replay.sessions.values())[first:last]
        pieces = list(injections_into(replay, sessions))
    report(sessions, pieces)
    if options.save:
        options.save.write_text("".join(json.dumps(piece) + "\n" for piece in pieces))


if __name__ == "__main__":
    main()
