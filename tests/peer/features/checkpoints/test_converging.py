"""Machines that change checkpoints while apart, with the real operations, logs and indexes in one process."""

import random
from contextlib import suppress

import pytest

from crdt.body import pack
from crdt.entry import Draft
from crdt.errors import PeerError
from crdt.sessions import CHUNK, PROMPT, REPLY, Chunk, Event, Place, session_subject
from peer.memory.indexing.service import Indexing
from peer.runtime.call import Call
from peer.runtime.machine import Machine
from peer.runtime.operation import operations
from tests.support.logs import pair, sync

REMOTE = "example.com/acme/shop"
SESSIONS = [f"session-{number}" for number in range(4)]
NAMES = ["a", "b", "c", "a.x", "b.x", "b.a", "a.b"]


class Mesh(list):
    async def do(self, who, name, /, **arguments):
        return await operations()[name](Call(self[who]), arguments | {"project": REMOTE})

    async def meet(self):
        for other in [*self[1:], *self[1:]]:
            await sync(self[0].log, other.log)

    async def settled(self):
        """Return each checkpoint's links and sessions, on which all machines must agree."""
        await self.meet()
        views = []
        for who, machine in enumerate(self):
            await machine.service(Indexing).caught_up()
            listing = (await self.do(who, "checkpoint")).checkpoints
            views.append(
                [(listed.name, listed.links, [saved.session for saved in listed.sessions]) for listed in listing]
            )
        assert all(view == views[0] for view in views)
        return {name: (links, sessions) for name, links, sessions in views[0]}


@pytest.fixture
async def mesh(tmp_path, monkeypatch):
    for name, value in {"HOME": str(tmp_path), "PEER_MODEL": "none"}.items():
        monkeypatch.setenv(name, value)
    mesh = Mesh()
    for name in "abc":
        (tmp_path / name).mkdir()
        mesh.append(machine := await Machine.open(tmp_path / name))
        machine.spawn(machine.service(Indexing).run())
    for other in mesh[1:]:
        await pair(mesh[0].log, other.log)
    for number, session in enumerate(SESSIONS):
        events = [Event(2 * number, PROMPT, number + 1, "asked"), Event(2 * number + 1, REPLY, number + 1, "answered")]
        chunk = Chunk("claude", session, session, 0, 0, events, Place("/shop", REMOTE))
        await mesh[0].log.append([Draft(CHUNK, session_subject("claude", session), pack(chunk))])
    await mesh.meet()
    yield mesh
    for machine in mesh:
        await machine.close()


async def test_the_conflicts_that_people_meet(mesh):
    for who in 0, 1, 2:
        await mesh.do(who, "checkpoint new", name="design")
        await mesh.do(who, "save", session=SESSIONS[who])
    await mesh.do(0, "checkpoint new", name="spare")
    await mesh.do(0, "checkpoint new", name="doomed")
    assert await mesh.settled() == {"design": ([], SESSIONS[:3]), "spare": ([], []), "doomed": ([], [])}

    await mesh.do(0, "checkpoint rename", name="design", new_name="plan")
    await mesh.do(1, "save", session=SESSIONS[3], to="design")
    await mesh.do(0, "checkpoint delete", name="doomed")
    await mesh.do(2, "link", one="doomed", other="design")
    assert await mesh.settled() == {"plan": ([], SESSIONS), "spare": ([], [])}

    await mesh.do(0, "checkpoint delete", name="spare")
    await mesh.do(1, "checkpoint move", session=SESSIONS[0], to="spare")
    assert await mesh.settled() == {"plan": ([], SESSIONS[1:]), "spare": ([], SESSIONS[:1])}

    await mesh.do(0, "checkpoint rename", name="plan", new_name="spare.plan")
    await mesh.do(1, "checkpoint rename", name="spare", new_name="plan.spare")
    assert await mesh.settled() == {"plan": ([], SESSIONS[1:]), "plan.spare": ([], SESSIONS[:1])}


@pytest.mark.parametrize("seed", range(5))
async def test_any_changes_converge_and_lose_no_saved_session(mesh, seed):
    rng, saved, writers = random.Random(seed), set(), 2 + seed % 2
    for who in range(writers):
        await mesh.do(who, "checkpoint new", name="a")
    for _ in range(45):
        name, other, session = rng.choice(NAMES), rng.choice(NAMES), rng.choice(SESSIONS)
        action, arguments = rng.choice(
            [
                *[("checkpoint new", {"name": name})] * 2,
                *[("save", {"session": session, "to": name})] * 2,
                ("checkpoint rename", {"name": name, "new_name": other}),
                ("checkpoint delete", {"name": name}),
                ("link", {"one": name, "other": other}),
                ("unlink", {"one": name, "other": other}),
            ]
        )
        with suppress(PeerError):
            await mesh.do(rng.randrange(writers), action, **arguments)
            saved |= {session} if action == "save" else set()
        if rng.random() < 0.1:
            await sync(*(machine.log for machine in rng.sample(mesh, 2)))

    checkpoints = await mesh.settled()

    assert saved
    assert sorted(session for _, sessions in checkpoints.values() for session in sessions) == sorted(saved)
    assert all(name in checkpoints[other][0] for name, (links, _) in checkpoints.items() for other in links)
