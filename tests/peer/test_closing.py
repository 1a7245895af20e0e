"""A machine closes whatever its services are doing at that moment."""

import asyncio

import pytest

from peer.memory.integrity.spare_file import SpareFile
from peer.runtime.machine import Machine, Service


async def closes(machine):
    done, _ = await asyncio.wait([asyncio.create_task(machine.close())], timeout=20)
    return bool(done)


@pytest.mark.parametrize("turns", range(6))
async def test_closing_in_the_turn_of_the_loop_in_which_a_service_is_woken(tmp_path, turns):
    machine = await Machine.open(tmp_path)
    machine.spawn(machine.service(SpareFile).run())  # it is woken at once, for its first write
    for _ in range(turns):
        await asyncio.sleep(0)
    assert await closes(machine)


async def test_a_service_that_fails_while_it_is_cancelled_is_not_run_again(tmp_path, monkeypatch):
    started = asyncio.Event()

    class Failing(Service):
        async def run(self):
            try:
                started.set()
                await asyncio.Future()
            finally:
                raise OSError("the disk is full")

    monkeypatch.setattr("peer.runtime.registry.services", lambda: [Failing])
    machine = await Machine.open(tmp_path)
    machine.start()
    await started.wait()
    assert await closes(machine)
