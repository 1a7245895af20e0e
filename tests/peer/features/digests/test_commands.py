"""The commands for digests, through real processes."""

import json
import os
import re
import subprocess
import time

import psutil
import pytest

from peer import agents
from peer.runtime.tokens import tokens_in
from tests.support.machines import Machines, eventually
from tests.support.mcp import Agent
from tests.support.transcripts import write_session

NUMBERS = "".join(f"{number}\n" for number in range(1, 3001))
SOURCE = "".join(f"def step_{number}():\n" + "    total = work_on(total)\n" * 20 + "\n" for number in range(60))


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    made = Machines(tmp_path_factory.mktemp("router"))
    yield made("laptop")
    made.close()


@pytest.fixture
def laptop(shared):
    shared.configure("")
    return shared


def pointer_in(digest):
    return re.search(r"peer expand (\w+)", digest)[1]


def has_ended(pid_file):
    try:
        return psutil.Process(int(pid_file.read_text())).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_ten_megabytes_of_git_log_take_under_a_hundred_tokens(laptop, tmp_path):
    body = "\n\n" + "Why the change was made, at some length.\n" * 120
    messages = (
        f"Change number {number} of this project, which has a long subject line{body}" for number in range(2000)
    )
    commits = (f"commit refs/heads/main\ncommitter d <d@x> 1 +0000\ndata {len(text)}\n{text}\n" for text in messages)
    script = "git init -qb main && git fast-import --quiet"
    subprocess.run(
        script, shell=True, input="".join(commits), text=True, cwd=tmp_path, env=laptop.environment, check=True
    )

    digest = laptop.run("run", "--", "git", "--no-pager", "log", cwd=tmp_path).stdout

    assert tokens_in(digest) < 100
    assert "2,000 commits" in digest
    assert "Change number 1999" in digest
    whole = subprocess.check_output(["git", "log"], text=True, cwd=tmp_path, env=laptop.environment)
    assert len(whole) > 10_000_000
    assert laptop.run("expand", pointer_in(digest)).stdout == whole


def test_a_command_keeps_its_folder_input_streams_and_status(laptop, tmp_path):
    short = laptop.run("run", "--", "pwd; cat; echo oh >&2; exit 3", input="in\n", cwd=tmp_path, check=False)
    assert (short.returncode, short.stdout, short.stderr) == (3, f"{tmp_path}\nin\n", "oh\n")
    assert laptop.run("run", "--", "echo", "$HOME; x", "--json").stdout == "$HOME; x --json\n"
    assert laptop.run("run", "--", "no-such-program", "x", check=False).returncode == 127
    assert laptop.run("run", "--", "kill -9 $$", check=False).returncode == 137

    long = laptop.run("run", "--json", "--", "seq 3000; echo 'it broke' >&2; exit 4", check=False)
    answer = json.loads(long.stdout)
    assert long.returncode == answer["exit"] == 4
    assert "3001: it broke" in answer["text"]
    assert laptop.run("expand", f"`{answer['pointer'][:7]}`", "--lines", "7-8").stdout == "7\t7\n8\t8\n"
    assert "the last is 3,001" in laptop.run("expand", answer["pointer"], "--lines", "9000-", check=False).stderr
    assert "No output is kept" in laptop.run("expand", "../log.db", check=False).stderr

    late = laptop.run("run", "--timeout", "1", "--", f"sleep 600 & echo $! > {tmp_path}/pid; wait", check=False)
    assert late.returncode == 124
    assert "timed out" in late.stderr
    eventually(lambda: has_ended(tmp_path / "pid"))


def test_what_cannot_be_kept_is_printed_whole(laptop, tmp_path):
    (tmp_path / "file").touch()
    standalone = laptop.run("run", "--", "seq 3000; exit 5", env={"PEER_HOME": f"{tmp_path}/file/peer"}, check=False)
    assert (standalone.returncode, standalone.stdout) == (5, NUMBERS)
    assert laptop.run("run", "--", "seq 3000; printf '\\0'").stdout == f"{NUMBERS}\0"
    laptop.configure(f'[capture]\nexclude = ["{tmp_path}"]\n')
    assert laptop.run("run", "--", "seq 3000", cwd=tmp_path).stdout == NUMBERS


def test_files_searches_and_reports(laptop, tmp_path):
    (path := tmp_path / "steps.py").write_bytes(b"\xef\xbb\xbf" + SOURCE.replace("\n", "\r\n").encode())
    digest = laptop.run("read", path).stdout
    assert "step_1 23-43" in digest
    assert "1: def step_0():" in digest
    symbol = laptop.run("expand", pointer_in(digest), "--symbol", "step_1").stdout
    assert symbol == laptop.run("read", path, "--lines", "23-43").stdout
    assert symbol.startswith("23\tdef step_1():\n")
    assert laptop.run("read", path, "--lines", "1-500").stdout.endswith("Go on with --lines 121-500\n")
    unchanged = laptop.run("read", path).stdout
    path.write_text(SOURCE.replace("def step_7():\n", "def step_7():\n    check()\n"))
    reads = [("run", "peer read steps.py", text, 0) for text in (digest, unchanged, laptop.run("read", path).stdout)]
    write_session(laptop.home, "codex", [("user", "Look"), *reads], session="reading")
    laptop.run("index")
    events = [
        event["text"] for event in laptop.json("line", "--kind", "tool")["events"] if event["session"] == "reading"
    ]
    assert len(events) == 2
    assert events[1].endswith("1 line new and 0 gone, in step_7.")

    (tmp_path / "other.py").write_text("work_on(1)\n")
    assert "1,201 hits in 2 files" in laptop.run("grep", r"work_on\(", cwd=tmp_path).stdout
    assert laptop.run("grep", "--", "-absent", cwd=tmp_path, check=False).returncode == 1
    report = laptop.run(
        "digest", input=f"# Survey\n{NUMBERS}## Conclusion\nIt is src/cart.py.\n## Notes\n{NUMBERS}"
    ).stdout
    assert "It is src/cart.py." in report
    assert "Files: src/cart.py" in report


def test_raw_output_is_private_redacted_forgettable_and_expires(laptop):
    key = "-----BEGIN RSA PRIVATE KEY-----\n" + "MIIEowIBAAKCAQEA7bq98\n" * 5 + "-----END RSA PRIVATE KEY-----\n"
    keyed, secret, old = (
        pointer_in(laptop.run("run", "--", "cat", input=first + NUMBERS).stdout)
        for first in (key, "plum-tiger-42\n", "")
    )
    cache = laptop.data / "router"
    assert not (cache / keyed).stat().st_mode & 0o077
    assert b"MIIE" not in (cache / keyed).read_bytes()
    os.utime(cache / old, (time.time() - 7 * 86_400 - 60,) * 2)
    laptop.stop()

    assert laptop.run("expand", keyed, "--lines", "8").stdout == "8\t1\n"  # lines keep their numbers
    assert laptop.run("expand", old, check=False).returncode == 1
    eventually(lambda: not (cache / old).exists())
    named = laptop.run("run", "--", "cat", input=f"plum-tiger-42\n{NUMBERS}", env={"CLAUDE_CODE_SESSION_ID": "s2"})
    assert (cache / pointer_in(named.stdout)).exists()
    laptop.run("forget", "--secret", "--yes", input="plum-tiger-42")
    assert laptop.run("expand", secret, check=False).returncode == 1
    laptop.run("run", "--", "cat", input=f"plum-tiger-42\n{NUMBERS}")
    assert not [path for path in laptop.data.rglob("*") if path.is_file() and b"plum-tiger" in path.read_bytes()]

    write_session(laptop.home, "claude", [("user", "Count"), ("run", "peer run -- seq 3000", NUMBERS, 0)], session="s1")
    own = pointer_in(laptop.run("run", "--", "seq 3000", env={"CLAUDE_CODE_SESSION_ID": "s1"}).stdout)
    laptop.run("index")
    assert [event["text"] for event in laptop.json("show", "s1")["events"] if event["kind"] == "command"] == [
        "seq 3000"
    ]
    assert laptop.json("router", "report")["total"]["saved_tokens"] > 3000
    write_session(laptop.home, "claude", [("user", "Count too")], session="s2", cwd=str(laptop.home))
    laptop.run("index")
    other = pointer_in(laptop.run("run", "--", "seq 3000", env={"CLAUDE_CODE_SESSION_ID": "s2"}).stdout)
    laptop.run("forget", "s1", "--yes")
    assert [path.name for path in cache.iterdir() if not path.suffix] == [other] != [own]


def test_forgetting_a_project_deletes_its_output_whichever_session_asked(laptop, tmp_path):
    shop, diary = tmp_path / "shop", tmp_path / "diary"
    for folder in shop, diary:
        folder.mkdir()
        (folder / "words.txt").write_text(f"{folder.name}word\n" * 3000)
        write_session(laptop.home, "claude", [("user", "Look")], session=f"in-{folder.name}", cwd=str(folder))
    laptop.run("index")

    def pointer_of(*words, cwd=diary, session="in-diary"):
        return pointer_in(laptop.run(*words, cwd=cwd, env={"CLAUDE_CODE_SESSION_ID": session}).stdout)

    pointer_of("run", "--", "cat words.txt", cwd=shop)
    pointer_of("run", "--", "cat words.txt", cwd=shop, session="not-captured")
    pointer_of("run", "--", "cd ../shop && cat words.txt")
    pointer_of("run", "--", f"cat {shop}/*.txt")
    pointer_of("read", shop / "words.txt")
    pointer_of("grep", "word", shop)
    kept = pointer_of("run", "--", "cat words.txt"), pointer_of("read", "words.txt")

    laptop.run("forget", "--project", shop, "--yes")

    assert not [path for path in (laptop.data / "router").iterdir() if b"shopword" in path.read_bytes()]
    for pointer in kept:
        assert "diaryword" in laptop.run("expand", pointer).stdout


def test_expansions_count_against_savings_and_tune_the_depth(laptop, tmp_path):
    (path := tmp_path / "notes.md").write_text(NUMBERS)
    first = laptop.run("read", path).stdout
    for _ in range(2):
        laptop.run("expand", pointer_in(first))

    (row,) = [row for row in laptop.json("router", "stats")["rows"] if row["name"] == "read/prose"]
    assert (row["digests"], row["expanded"], row["saved_tokens"]) == (1, 1, -tokens_in(NUMBERS) - tokens_in(first))
    assert re.search("read/prose +normal → deep", laptop.run("router", "tune").stdout)
    assert laptop.json("config")["settings"]["router.depths"] == {}
    laptop.run("router", "tune", "--apply")
    assert laptop.run("read", path).stdout.count("\n") > 2 * first.count("\n")


def test_mcp_tools_are_opt_in_and_run_by_the_agents_own_process(laptop, tmp_path):
    agent = Agent(laptop, cwd=tmp_path)
    assert "no tool called" in agent.call("run", command="touch made", fails=True)
    assert not (tmp_path / "made").exists()

    laptop.configure("[router]\ntools = true\n")
    tools = {tool["name"]: tool["annotations"] for tool in agent.request("tools/list")["result"]["tools"]}
    assert all(tools[name]["destructiveHint"] for name in ("run", "read", "grep"))
    assert int(agent.call("run", command="ps -o ppid= -p $PPID")) == agent.process.pid
    digest = agent.call("run", command="seq 3000 | tee numbers; exit 2", fails=True)
    assert (
        agent.call("expand", pointer=pointer_in(digest), lines="5")
        == "5\t5\n"
        == agent.call("read", path="numbers", lines="5")
    )
    assert agent.call("grep", pattern="absent") == "(no output)"
    assert "peer expand" in agent.call("digest", text=NUMBERS)

    slow = {"name": "run", "arguments": {"command": "echo $$ > new; mv new pid; exec sleep 600"}}
    agent.send({"jsonrpc": "2.0", "id": "slow", "method": "tools/call", "params": slow})
    eventually((tmp_path / "pid").exists)
    assert agent.call("run", command="echo meanwhile") == "meanwhile\n"
    agent.send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": "slow"}})
    eventually(lambda: has_ended(tmp_path / "pid"))


def test_install_approves_no_routed_tool():
    wirings = [wiring for name in agents.names() if (wiring := agents.load(name).wiring)]
    wired = repr([(wiring.parts, wiring.project_parts) for wiring in wirings])
    assert set(re.findall(r"mcp__peer\w*\*?", wired)) == {"mcp__peer__recall", "mcp__peer__show"}
    assert not re.search(r"'trust'|autoApprove|alwaysAllow|approval_mode|Bash\(peer", wired)


def test_native_tools_are_redirected_only_on_request(laptop, tmp_path):
    (path := tmp_path / "steps.py").write_text(SOURCE)

    def answer(tool, **arguments):
        payload = {"hook_event_name": "PreToolUse", "session_id": "s", "tool_name": tool, "tool_input": arguments}
        return laptop.run("hook", "claude", input=json.dumps(payload), env={"PEER_HOOK_SECONDS": "30"}).stdout

    assert not answer("Bash", command="git log")
    laptop.configure("[router]\nredirect = true\n")
    assert "peer run -- 'git log'" in answer("Bash", command="git log")
    refusal = answer("Read", file_path=str(path))
    assert '"deny"' in refusal
    assert f"peer read {path}" in refusal
    assert "router.redirect false" in refusal
    assert not answer("Bash", command="peer run -- 'git log'")
    assert not answer("Read", file_path=str(path), limit=50)
