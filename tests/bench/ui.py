"""The page on 10,000 sessions: first paint, results after a keystroke, and scrolling a 5,000-event session.

The embedder is on. Nothing is downloaded, so the reranker runs only if HF_HOME names a cache that holds it.
"""

import argparse
import os
import random
import statistics
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.bench.table import markdown
from tests.peer.interfaces.webui.browser import chromium, new_page
from tests.support.history import Text, script, write_sessions
from tests.support.machines import Machine
from tests.support.transcripts import write_session

LONG, EVENTS, LOADS, FRAMES, PIXELS_A_FRAME = "the-long-one", 5000, 7, 600, 80
QUERIES = ["module not found", "socket timeout", "pytest retries", "encoding error", "why keep the queue"]

# `shown` gives the time of the first frame that is painted with something on the page.
WATCH = """
window.shown = (selector) => new Promise((resolve) => {
  const look = () => document.querySelector(selector)
    ? setTimeout(() => resolve(performance.now())) : requestAnimationFrame(look);
  requestAnimationFrame(look);
});
window.listed = shown(".result");
addEventListener("input", (event) => {
  window.answered = shown(".results[aria-busy=false]").then((time) => time - event.timeStamp);
});
"""
FIRST_PAINT = """new Promise((resolve) => new PerformanceObserver((list) => {
  for (const entry of list.getEntriesByName("first-contentful-paint")) resolve(entry.startTime);
}).observe({ type: "paint", buffered: true }))"""
OPEN = """async (id) => {
  const began = performance.now();
  location.hash = `/search?id=${id}`;
  return (await shown(".step")) - began;
}"""
SCROLL = """async ([frames, pixels]) => {
  const [list, times] = [document.querySelector(".steps"), []];
  list.scrollTop = list.scrollHeight / 2;
  for (let frame = 0; frame <= frames; frame++) {
    times.push(await new Promise(requestAnimationFrame));
    list.scrollTop += pixels;
  }
  return times.slice(1).map((time, index) => time - times[index]);
}"""


def fill(home, sessions):
    for _ in islice(write_sessions(home, 1, most_turns=1), sessions - 1):
        pass
    rng, steps = random.Random(2), []
    while len(steps) < EVENTS:
        steps += [step for step in script(Text(rng), rng, "/home/dev/shop", 150)[0] if step[0] != "think"]
    write_session(home, "claude", steps[:EVENTS], session=LONG)  # each step is one event or more


def measure(browser, url):
    figures = {name: [] for name in ("First paint", "Latest sessions listed", "Results after a keystroke")}
    for _ in range(LOADS):
        page = new_page(browser)
        page.add_init_script(WATCH)
        page.wait_for_timeout(1000)  # for the new window itself to finish starting
        page.goto(url)
        figures["First paint"].append(page.evaluate(FIRST_PAINT))
        figures["Latest sessions listed"].append(page.evaluate("listed"))
        page.wait_for_timeout(500)
        if len(figures["First paint"]) < LOADS:
            page.context.close()
    for query in QUERIES:
        page.get_by_role("searchbox").fill("")
        page.wait_for_selector(".results[aria-busy=false]")
        for letter in query:
            page.keyboard.type(letter)
            if letter != " ":  # a space asks nothing new
                figures["Results after a keystroke"].append(page.evaluate("answered"))
    figures["Opening the long session"] = [page.evaluate(OPEN, LONG)]
    figures["A frame while scrolling it"] = page.evaluate(SCROLL, [FRAMES, PIXELS_A_FRAME])
    assert not page.faults, page.faults
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=10_000)
    parser.add_argument("--keep", type=Path, help="a folder in which the history stays for the next run")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        home = options.keep or Path(scratch)
        machine = Machine(home, PEER_MODEL=None, HF_HUB_OFFLINE="1", HF_HOME=os.environ.get("HF_HOME"))
        try:
            if not (home / ".claude").exists():
                fill(home, options.sessions)
            indexed = machine.json("index", "--vectors", timeout=3600, check=False)
            events = machine.json("show", LONG, "--limit", 1)["total"]
            with chromium() as browser:
                figures = measure(browser, machine.json("ui", "--no-open")["url"])
        finally:
            machine.close()
    print(f"{indexed['sessions']:,} sessions; the long one has {events:,} events.", *indexed["problems"], "\n")
    rows = []
    for name, times in figures.items():
        ranks = statistics.median(times), sorted(times)[int(0.95 * len(times))], max(times)
        rows.append([name, len(times), *(f"{time:.0f} ms" for time in ranks)])
    print(markdown(["Work", "Runs", "Median", "p95", "Worst"], rows))


if __name__ == "__main__":
    main()
