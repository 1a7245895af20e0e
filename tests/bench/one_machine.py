"""Speed on one machine. Each measurement takes the `Run`, and records one row of the table or a few."""

import itertools
import time
from statistics import median

import psutil

from tests.bench.meter import metered, p95, resident_bytes, seconds
from tests.bench.table import duration, size
from tests.bench.tools import copy_history
from tests.support.mcp import Agent


def first_import(run):
    for tool in reversed(run.tools):  # Peer last, since its background process would count against the others
        copy_history(run.workload.home, tool.home)
        with metered() as cost:
            tool.index()
        run.record("First import, until text-searchable", tool, cost.wall, duration)
        run.record("First import, CPU", tool, cost.cpu, duration)
        run.record("First import, peak memory", tool, cost.memory, size)
    with metered() as cost:
        run.peer.settle()
    run.record("Then, until the vectors are ready", run.peer, cost.wall, duration)
    run.record("Vectors, peak memory", run.peer, cost.memory, size)


def disk(run):
    for tool in run.tools:
        run.record("Disk", tool, tool.disk(), size)


def search(run):
    for tool in run.tools:
        tool.search("warm up")
    for work, field in ("Search, keywords", "keywords"), ("Search, a question", "question"):
        times = {tool: [] for tool in run.tools}
        for query in run.workload.queries:
            for tool in run.tools:  # in turn, so that a busy moment slows them all
                times[tool].append(seconds(tool.search, getattr(query, field)))
        for tool, samples in times.items():
            run.record(f"{work}, median", tool, median(samples), duration)
            run.record(f"{work}, p95", tool, p95(samples), duration)


def hooks(run):
    """Each prompt comes in a session of its own, so that nothing is held back as already said."""
    times = {tool: [] for tool in run.tools if tool.prompt_hook}
    for number, query in enumerate(run.workload.queries):
        payload = {"hook_event_name": "UserPromptSubmit", "session_id": f"bench-{number}", "prompt": query.question}
        run.peer.hook(payload | {"cwd": query.cwd, "hook_event_name": "SessionStart"})
        for tool in times:
            times[tool].append(seconds(tool.hook, payload | {"cwd": query.cwd}))
    for tool, samples in times.items():
        run.record("Prompt hook, median", tool, median(samples), duration)


def mcp(run):
    for tool in run.tools:
        starts, calls, memory = zip(*(use_mcp(tool, query) for query in run.workload.queries), strict=True)
        run.record("MCP `initialize`, first ever", tool, starts[0], duration)
        run.record("MCP `initialize`, median", tool, median(starts[1:]), duration)
        run.record("MCP search, keywords, median", tool, median(calls), duration)
        run.record("MCP process, memory", tool, max(memory), size)


def use_mcp(tool, query):
    start = time.perf_counter()
    agent = Agent(tool.machine)
    started = time.perf_counter() - start
    agent.request("tools/list")
    called = seconds(agent.call, tool.mcp_search, query=query.keywords)
    memory = resident_bytes([psutil.Process(agent.process.pid)])
    agent.process.communicate(timeout=60)
    return started, called, memory


def rebuild(run):
    run.record("Rebuild from the log", run.peer, seconds(run.peer.run, "rebuild"), duration)
    run.peer.settle()


def busy(run):
    """What a search and a hook take while the peer does heavy work, beside what they take after it."""
    with run.another(run.peer, "busy") as peer:
        copy_history(run.workload.home, peer.home)
        peer.run("start")
        for work, command in ("a first import", "index"), ("a rebuild", "rebuild"):
            record_while(run, peer, work, peer.machine.spawn(command))
            peer.settle()


def record_while(run, peer, work, process):
    queries, searches, hooks = itertools.cycle(run.workload.queries), [], []
    while process.poll() is None:
        query = next(queries)
        payload = {"hook_event_name": "UserPromptSubmit", "session_id": f"busy-{len(hooks)}", "cwd": query.cwd}
        peer.hook(payload | {"hook_event_name": "SessionStart"})
        searches.append(seconds(peer.search, query.keywords))
        hooks.append(seconds(peer.hook, payload | {"prompt": query.question}))
        time.sleep(0.1)
    run.record(f"Search, keywords, during {work}", peer, median(searches), duration)
    run.record(f"Prompt hook, during {work}", peer, median(hooks), duration)
