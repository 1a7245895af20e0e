"""What the trust policy hides is shown through no interface.

The desktop writes a marker into every text field of every kind of memory. The laptop then makes every call that it
can, once with a policy that hides the desktop and once, as the control, with a policy that does not. Only the setting
for the interface under test hides it, so a call that follows another interface's setting is caught too.
"""

import asyncio
import re
from collections import defaultdict
from functools import wraps
from typing import get_args, get_type_hints
from unittest.mock import patch

import msgspec
import pytest

from crdt.clock import wall_ms
from crdt.messages import Speaker
from crdt.sessions import Place
from peer.features.messaging.presence import Sighting
from peer.interfaces.rest.routes import methods_of, path_of
from peer.memory import contributors
from peer.memory.contributors import Piece
from peer.runtime.operation import Access, operations, tools
from peer.runtime.registry import load
from peer.sync.service import Network
from tests.promises.arguments import argument_sets, hook_payloads, runnable, values_for
from tests.promises.clients import exchange, paired_machines
from tests.promises.history import TOPIC, add_to, fill_other_project, fill_shop

STEM = "quokka"  # a marker is this and the name of its field, so a failure says which field has leaked
MARKER = re.compile(f"{STEM}[a-z]+")
QUESTIONS = [TOPIC, "kiln", STEM, f"{STEM}note", f'"{STEM}reply"', "quokanote"]
WRONG_NAMES = ["nonesuch", STEM]
LAST_MESSAGE = "That is all"

# Calls that show nothing of another machine's under any policy, so the control cannot expect a marker from them.
NEVER_SHOW_MEMORY = {
    *("status", "doctor", "log", "sources", "devices", "space", "space list", "mailbox list"),  # about the machine
    *("expand", "router stats", "run", "read", "grep", "digest"),  # about output on this machine
    *("resume commands", "remember", "checkpoint"),  # they answer with ids and the caller's own words
    *("before compaction", "end of turn", "end of session"),  # hooks that cannot carry text
    *("GET /", "GET /embed", "GET /static/{name}", "GET /openapi.json", "GET /door", "POST /door"),
    "POST /v1/questions/{id}",
}
# These write files, which only the command line may ask for. Over HTTP they are refused before they read anything.
ONLY_ON_THE_COMMAND_LINE = {"export", "view", "asset get"}
# Operations for the person alone that are there to show memory. The others of that kind are run with the writes.
ADMIN_READS = {"export", "view", "audit", "checkpoint export", "ui read"}
# Fields that are never sent: thinking and the contents of a file that was read are not stored, and output stays local.
NEVER_SENT = {"thinking", "body", "router"}


class Calls:
    """Makes every call on the laptop under one policy, and records the markers that each one shows."""

    def __init__(self, hidden):
        self.hidden = hidden
        self.written = set()
        self.shown = defaultdict(dict)  # by interface and name of the call: for each marker, arguments that show it
        self.shown_in_results = set()  # the calls that show one in a result, and not only in an error
        self.crashes = []

    def mark(self, field):
        self.written.add(STEM + field)
        return STEM + field

    def record(self, interface, name, arguments, text):
        shown = self.shown[interface, name]
        for marker in _markers_in(text, arguments):
            shown.setdefault(marker, arguments)
        if "Peer failed" in text or "a bug in Peer" in text:
            self.crashes.append((interface, name, arguments, text))

    def put_under_test(self, name):
        policy = dict.fromkeys(("search", "mcp", "inject"), "all")
        if self.hidden:
            policy[name] = "this"
        trust = "".join(f'{setting} = ["{value}"]\n' for setting, value in policy.items())
        self.laptop.local.configure(
            f"[trust]\n{trust}[router]\ntools = true\nredirect = true\n[documents]\ninject = true\n"
        )

    async def make_all(self, folder):
        async with paired_machines(folder) as (self.laptop, self.desktop):
            self.agent, self.page = await self.laptop.open_api()
            # Earlier than the desktop's sessions, since some hooks tell only of the latest one.
            ours = await fill_shop(self.laptop, lambda field: f"plain{field}", minutes_ago=3)
            await self.laptop.run("remember", "The kiln is ours alone", "--project", self.laptop.shop)
            await exchange(self.laptop, self.desktop)
            theirs = await fill_shop(self.desktop, self.mark)
            await fill_other_project(self.desktop, self.mark)
            await add_to(self.desktop, ours, self.mark)
            self.theirs = theirs
            self.values = values_for(self.laptop, [theirs, ours], QUESTIONS, WRONG_NAMES)

            self.share_presence()
            await self.follow_live()
            await self.call_hooks()
            await self.call_reads()
            await self.call_endpoints()
            await self.call_writes()
        return self

    async def call_each(self, interface, chosen, send):
        for operation in chosen:
            for arguments in argument_sets(operation, self.values):
                answer = await send(operation, arguments)
                self.record(interface, operation.name, arguments, answer.text)
                if answer.succeeded and _markers_in(answer.text, arguments):
                    self.shown_in_results.add((interface, operation.name))
                is_proven = (interface, operation.name) in self.shown_in_results
                if is_proven and not self.hidden and interface in ("agent", "page"):
                    break  # the control has what it needs, and the command line goes on to show every field

    def share_presence(self):
        """Stand in for the link over which the desktop says which of its sessions are live. That is in no log."""
        place = Place(root=f"/src/{self.mark('livefolder')}")
        sightings = [Sighting(Speaker("claude", self.mark("livesession")), place, wall_ms())]
        shared = {self.desktop.machine.replica.me: msgspec.msgpack.encode(sightings)}
        self.laptop.machine.service(Network).shared = lambda topic, space: shared

    async def follow_live(self):
        """Receive the desktop's entries while streams are open."""
        self.put_under_test("mcp")
        streams = {
            "GET /v1/events": await self.agent.get("/v1/events", params={"changes": "true", "backfill": 1}),
            "line --follow": await self.agent.post("/v1/line", json={"follow": True}),
        }
        await exchange(self.laptop, self.desktop)
        await self.laptop.run("broadcast", LAST_MESSAGE, "--project", self.laptop.shop)
        for name, response in streams.items():
            self.record("live", name, {}, await _until_last_message(response))

    async def call_hooks(self):
        self.put_under_test("inject")
        load("hooks")
        spies = {when: list(map(self.spy_on, functions)) for when, functions in contributors._contributors.items()}
        payloads = hook_payloads(self.laptop, [f"How is the {TOPIC} calibrated?", *QUESTIONS], "done")
        with patch.dict(contributors._contributors, spies):
            for when, examples in payloads.items():
                for number, payload in enumerate(examples):
                    # A session is told each thing once, so every payload has a new one. The other is the desktop's.
                    for session in f"{when.name}-{number}", self.theirs.session:
                        self.laptop.session = session
                        self.record("hook", when.value, payload, await self.laptop.hook(payload))
        self.laptop.session = "reader"

    def spy_on(self, contributor):
        """Record all that a contributor offers, since the budget could keep a leak out of the hook's answer."""
        result_type = get_type_hints(contributor)["return"]
        if Piece not in get_args(result_type):
            return contributor
        name = f"{contributor.__module__.split('.')[-2]}.{contributor.__name__}"
        self.record("contributor", name, {}, "")

        @wraps(contributor)
        async def spy(call):
            pieces = list(await contributor(call))
            self.record("contributor", name, call.event.prompt, repr(pieces))
            return pieces

        return spy

    async def call_reads(self):
        reads = [operation for operation in runnable(operations()) if _is_read(operation)]
        self.put_under_test("search")
        await self.call_each("command", reads, self.laptop.command)
        await self.call_each("page", reads, lambda *call: self.laptop.post(self.page, *call))
        self.put_under_test("mcp")
        for_agents = [operation for operation in reads if operation.for_agents]
        await self.call_each("agent", for_agents, lambda *call: self.laptop.post(self.agent, *call))
        await self.laptop.open_mcp()
        await self.call_each("tool", sorted(tools().values(), key=_is_read, reverse=True), self.laptop.tool)

    def endpoint_requests(self):
        """Return what to send to each route that is not an operation's."""
        projects = self.values["project"]
        return {
            ("GET", "/v1/events"): [{"params": {"backfill": 1000}}, {"params": {"after": "0"}}]
            + [{"params": {"backfill": 1000, "project": name}} for name in ("shop", *WRONG_NAMES)]
            + [{"params": {"backfill": 1000, "workspace": name}} for name in WRONG_NAMES],
            ("GET", "/v1/asset/download"): [{"params": {"id": id}} for id in self.values["asset: id"]],
            ("POST", "/v1/asset/upload"): [{"params": {"name": "a", "project": name}} for name in projects],
            ("POST", "/v1/register"): [{"json": {"agent": "chatgpt", "project": name}} for name in projects],
            ("POST", "/v1/questions/{id}"): [{"json": {"text": "y"}}],
            ("POST", "/door"): [{"json": {"proof": "0"}}],
            ("GET", "/door"): [{}],
            ("GET", "/"): [{}],
            ("GET", "/embed"): [{}],
            ("GET", "/static/{name}"): [{}],
            ("GET", "/openapi.json"): [{}],
        }

    async def call_endpoints(self):
        routes = self.laptop.http_routes()
        for operation in operations().values():
            routes -= {(method, path_of(operation)) for method in methods_of(operation)}
        requests = self.endpoint_requests()
        assert routes == requests.keys(), "endpoint_requests in this file must name every route that is no operation."
        for interface, setting, http in ("agent", "mcp", self.agent), ("page", "search", self.page):
            self.put_under_test(setting)
            for (method, path), examples in requests.items():
                for options in examples:
                    async with http.request(method, path, **options) as response:
                        is_stream = response.content_type == "text/event-stream"
                        body = await (_until_last_message(response) if is_stream else response.text())
                    self.record(interface, f"{method} {path}", options, f"{response.headers} {body}")

    async def call_writes(self):
        """A write answers with what it has changed, or says why it cannot."""
        self.put_under_test("search")
        self.values = values_for(self.laptop, [self.theirs], [TOPIC], WRONG_NAMES)
        writes = [operation for operation in runnable(operations()) if not _is_read(operation)]
        await self.call_each("write", writes, self.laptop.command)


def _markers_in(text, arguments):
    """A marker that the caller gave may be repeated to it. Those that stand beside it in memory may not."""
    return set(MARKER.findall(text.lower())) - set(MARKER.findall(str(arguments)))


def _is_read(operation):
    return operation.access is Access.READ or operation.name in ADMIN_READS


async def _until_last_message(response):
    async with response, asyncio.timeout(60):
        text = ""
        while LAST_MESSAGE not in text:
            line = await response.content.readline()
            assert line, f"The stream ended early: {text}"
            text += line.decode()
    return text


@pytest.fixture(scope="module")
def hidden(tmp_path_factory):
    return asyncio.run(Calls(hidden=True).make_all(tmp_path_factory.mktemp("hidden")))


@pytest.fixture(scope="module")
def allowed(tmp_path_factory):
    return asyncio.run(Calls(hidden=False).make_all(tmp_path_factory.mktemp("allowed")))


INTERFACES = ["command", "agent", "page", "tool", "hook", "contributor", "live"]


@pytest.mark.parametrize("interface", [*INTERFACES, "write"])
def test_no_call_shows_what_the_policy_hides(hidden, interface):
    leaks = [
        f"{name} shows {marker} when given {arguments}"
        for (used, name), markers in hidden.shown.items()
        for marker, arguments in markers.items()
        if used == interface
    ]
    assert not leaks, "\n".join(leaks)


@pytest.mark.parametrize("interface", INTERFACES)
def test_each_call_shows_it_when_the_policy_allows(allowed, interface):
    calls = {name: markers for (used, name), markers in allowed.shown.items() if used == interface}
    excused = NEVER_SHOW_MEMORY if interface == "command" else NEVER_SHOW_MEMORY | ONLY_ON_THE_COMMAND_LINE
    silent = [name for name, markers in calls.items() if not markers and name not in excused]
    assert calls
    assert not silent, (
        f"These show no marker even when it is allowed, so a leak in them would go unseen: {silent}. "
        "Give them something to show in tests/promises/history.py, or list them in NEVER_SHOW_MEMORY."
    )


def test_nearly_all_operations_show_it_in_a_result_and_not_just_in_an_error(allowed):
    showing = {name for (interface, name), markers in allowed.shown.items() if interface == "command" and markers}
    in_results = {name for interface, name in allowed.shown_in_results if interface == "command"}
    assert showing - in_results == {"router report"}  # it shows only numbers


def test_the_calls_listed_as_never_showing_memory_exist_and_show_none(allowed):
    silent = {name for (_, name), markers in allowed.shown.items() if not markers}
    assert NEVER_SHOW_MEMORY - silent == set()


def test_every_field_is_shown_by_some_call_when_the_policy_allows(allowed):
    shown = {marker for markers in allowed.shown.values() for marker in markers}
    assert allowed.written - shown == {STEM + field for field in NEVER_SENT}


def test_writes_show_it_when_the_policy_allows(allowed):
    showing = {name for (interface, name), markers in allowed.shown.items() if interface == "write" and markers}
    assert {"inbox", "promote", "notes edit", "tasks claim", "asset note", "goto", "projects merge"} <= showing


def test_no_call_crashes(hidden, allowed):
    assert hidden.crashes + allowed.crashes == []
