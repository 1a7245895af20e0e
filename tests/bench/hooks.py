"""How often hooks speak, and what that costs in tokens.

    python -m tests.bench.hooks REAL_HOME UNRELATED_HOME [--save FILE]

The sessions in REAL_HOME are replayed twice: every prompt against the largest project of UNRELATED_HOME, and the
latest of them, tool calls included, against the earlier ones. Then the coding questions whose answer lies in the
earlier ones are sent as prompts.
"""

import argparse
import json
import os
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from cli import client
from crdt.sessions import session_subject
from index.reader import printed_id
from peer.agents.kit.values import text_of
from tests.bench.table import markdown
from tests.bench.tools import Peer, copy_history
from tests.support.machines import PEER

EARLIER = 0.75  # the share of sessions that make the related history
QUESTIONS = Path(__file__).with_name("coding_questions.jsonl")


def records_of(path):
    for line in path.read_bytes().split(b"\n"):
        try:
            yield json.loads(line)
        except ValueError:
            continue


def payloads_of(path):
    """Yield the hook payloads that a Claude Code session would have sent."""
    calls = {}
    for record in records_of(path):
        content, common = (record.get("message") or {}).get("content"), {"cwd": record.get("cwd", "")}
        if record.get("isSidechain") or record.get("isMeta") or record.get("isCompactSummary") or not content:
            continue
        blocks = content if isinstance(content, list) else []
        for block in blocks:
            if block["type"] == "tool_use":
                calls[block["id"]] = common | {"tool_name": block["name"], "tool_input": block["input"]}
                yield calls[block["id"]] | {"hook_event_name": "PreToolUse"}
            elif block["type"] == "tool_result" and (call := calls.get(block["tool_use_id"])):
                event = "PostToolUseFailure" if block.get("is_error") else "PostToolUse"
                yield call | {"hook_event_name": event, "tool_response": text_of(block.get("content"))}
        if record["type"] == "user" and not any(block["type"] == "tool_result" for block in blocks):
            prompt = text_of(content)
            if prompt and not prompt.startswith(("<", "[Request interrupted")):
                yield common | {"hook_event_name": "UserPromptSubmit", "prompt": prompt}


def first_value(path, key):
    return next((record[key] for record in records_of(path) if record.get(key)), "")


def sessions_in(home):
    return sorted(home.glob(".claude/projects/*/*.jsonl"), key=lambda path: first_value(path, "timestamp"))


def ask(payload):
    """What `peer hook` does, without a process for each of many thousand calls."""
    connection = client.connect("hook")
    connection.send(["claude"], client.caller(), json.dumps(payload).encode(), 60)
    if answer := connection.receive()[0]:
        connection.socket.send(b"\n")
        connection.socket.recv(1)
    connection.socket.close()
    return json.loads(answer)["hookSpecificOutput"]["additionalContext"] if answer else ""


def replay(peer, sessions):
    """Return each payload with what it was told."""
    os.environ["PEER_HOME"] = str(peer.machine.data)
    told = []
    for number, payloads in enumerate(filter(None, sessions)):
        for payload in [{"hook_event_name": "SessionStart", "cwd": payloads[0]["cwd"]}, *payloads]:
            told.append((payload, ask(payload | {"session_id": f"replayed-{number}"})))
    return told


def rows_of(history, told):
    for event in dict.fromkeys(payload["hook_event_name"] for payload, _ in told):
        sizes = [len(text.encode()) for payload, text in told if payload["hook_event_name"] == event]
        spoken = [size for size in sizes if size]
        yield history, event, len(sizes), f"{1 - len(spoken) / len(sizes):.1%}", sum(spoken) // 4 // max(len(spoken), 1)


def recalled(earlier):
    """Yield, for each kind of question, how often the hook gave a session that answers it, others, or nothing."""
    folders = {path.stem: first_value(path, "cwd") for path in earlier}
    outcomes = defaultdict(Counter)
    for number, question in enumerate(map(json.loads, QUESTIONS.read_text().splitlines())):
        if question["half"] == "report" and (gold := [one for one in question["gold"] if one in folders]):
            session = {"session_id": f"asked-{number}", "cwd": folders[gold[0]]}
            ask(session | {"hook_event_name": "SessionStart"})
            text = ask(session | {"hook_event_name": "UserPromptSubmit", "prompt": question["question"]})
            found = any(printed_id(session_subject("claude", one)) in text for one in gold)
            outcomes[question["kind"]]["answer" if found else "other" if text else "silent"] += 1
    for kind, counts in sorted(outcomes.items()):
        yield kind, counts["answer"], counts["other"], counts["silent"]


def tokens_per_turn(told):
    return sum(len(text.encode()) for _, text in told) / 4 / sum("prompt" in payload for payload, _ in told)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("real", type=Path)
    parser.add_argument("unrelated", type=Path)
    parser.add_argument("--save", type=Path, help="write each injection and its cause here, for judging")
    options = parser.parse_args()
    paths = sessions_in(options.real)
    sessions, cut = [list(payloads_of(path)) for path in paths], int(len(paths) * EARLIER)
    project = Counter(first_value(path, "cwd") for path in sessions_in(options.unrelated)).most_common(1)[0][0]
    prompts = [[payload | {"cwd": project} for payload in session if "prompt" in payload] for session in sessions]
    with tempfile.TemporaryDirectory() as scratch:
        with Peer(PEER, Path(scratch, "unrelated")) as peer:
            copy_history(options.unrelated, peer.home)
            peer.index()
            peer.settle()
            unrelated = replay(peer, prompts)
        with Peer(PEER, Path(scratch, "related")) as peer:
            copy_history(options.real, peer.home)
            for path in paths[cut:]:
                (peer.home / path.relative_to(options.real)).unlink()
            peer.index()
            peer.settle()
            related = replay(peer, sessions[cut:])
            answers = list(recalled(paths[:cut]))
    rows = [*rows_of("unrelated", unrelated), *rows_of("related", related)]
    print(markdown(["History", "Hook", "Calls", "Silent", "Tokens when it speaks"], rows))
    print(f"\nTokens per turn: {tokens_per_turn(unrelated):.0f} unrelated, {tokens_per_turn(related):.0f} related\n")
    print(markdown(["Question as a prompt", "Its session", "Only others", "Silent"], answers))
    if options.save:
        options.save.write_text(json.dumps({"unrelated": unrelated, "related": [one for one in related if one[1]]}))


if __name__ == "__main__":
    main()
