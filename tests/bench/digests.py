"""Digests of real Claude Code sessions: `uv run python -m tests.bench.digests HOME [--depth DEPTH]`.

Every tool result that an agent received is digested by Peer's own code, and compared with what it got.
"""

import argparse
import json
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from peer.features.digests.digest import digest_of
from peer.features.digests.excerpts import INLINE_LINES, lines_of
from peer.features.digests.output import Output, without_escapes
from peer.features.digests.settings import DigestSettings
from peer.features.digests.tallies import Tally, total
from peer.runtime.tokens import tokens_in

LABELS = Path(__file__).with_name("first_errors.json")
NUMBERED = re.compile(r"^ *\d+[→\t](.*)$", re.M)
REPORTS = "Task", "Agent", "TaskOutput"
OTHER = "other tools (not routed)"


class Result(NamedTuple):
    id: str
    tool: str
    arguments: dict
    text: str
    failed: bool


def results_in(home):
    """Yield each result once, though a fork repeats its parent's."""
    calls, seen = {}, set()
    for path in sorted(home.glob(".claude/projects/*/*.jsonl")):
        for line in path.read_bytes().splitlines():
            try:
                blocks = json.loads(line)["message"]["content"] if b"tool_use" in line else ""
            except (ValueError, KeyError):
                continue
            for block in blocks if isinstance(blocks, list) else ():
                if block["type"] == "tool_use":
                    calls[block["id"]] = block["name"], block["input"]
                elif (id := block.get("tool_use_id")) in calls and id not in seen:
                    seen.add(id)
                    text = block.get("content") or ""
                    text = text if isinstance(text, str) else "\n".join(part.get("text", "") for part in text)
                    yield Result(id, *calls[id], text, bool(block.get("is_error")))


def command_output(result):
    status = re.match(r"Exit code (\d+)\n", result.text)
    text = without_escapes(result.text[status.end() :] if status else result.text)
    return Output(
        "run", result.arguments["command"], text, status=int(status[1] if status else result.failed), seconds=1
    )


def digested(result, settings):
    """Return the row to count a result in, and what the agent would have seen if that differs."""
    arguments = result.arguments
    if result.tool == "Bash":
        return "commands", digest_of(command_output(result), settings).text
    if result.tool == "Grep":
        return "searches", digest_of(Output("grep", "", result.text), settings).text
    if result.tool in REPORTS:
        return "subagents", digest_of(Output("digest", "", result.text), settings).text
    if result.tool != "Read":
        return OTHER, None
    if arguments.get("offset") or arguments.get("limit"):
        lines = lines_of(result.text)
        kept = "\n".join([*lines[:INLINE_LINES], "Go on with --lines 000-000"])
        return "ranges of files", kept if len(NUMBERED.findall(result.text)) > INLINE_LINES else None
    text = "\n".join(NUMBERED.findall(result.text))
    return "whole files", digest_of(Output("read", arguments.get("file_path", ""), text), settings).text


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("--depth", default="normal")
    options = parser.parse_args()
    settings, labels = DigestSettings(depth=options.depth), json.loads(LABELS.read_text())
    rows, failures, missed = defaultdict(list), defaultdict(int), []
    for result in results_in(options.home):
        name, shown = digested(result, settings)
        rows[name].append(Tally.of_call(tokens_in(result.text), tokens_in(shown) if shown else None))
        if result.tool == "Bash" and result.failed:
            if not shown:
                failures["shown whole"] += 1
            elif not (label := labels.get(result.id[-10:])):
                failures["digested, but not labelled"] += 1
            elif (line := command_output(result).lines[label - 1].strip())[:150] in shown:
                failures["digested, first error kept"] += 1
            else:
                missed.append(f"{result.id[-10:]} line {label}: {line[:150]}")
    sums = {name: total(tallies) for name, tallies in sorted(rows.items())}
    sums |= {"routed tools": total(tally for name, tally in sums.items() if name != OTHER), "all": total(sums.values())}
    for name, tally in sums.items():
        counts = f"{tally.calls:>7,} calls {tally.digests:>6,} shortened {tally.raw_tokens:>11,} tokens"
        print(f"{name:26}{counts} {tally.saved_tokens / tally.raw_tokens:>6.1%} saved")
    print(f"Failing commands: {dict(failures)}; first error lost: {len(missed)}", *missed, sep="\n")
    return bool(missed)


if __name__ == "__main__":
    raise SystemExit(main())
