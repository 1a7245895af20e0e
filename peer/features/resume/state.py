"""The briefs that agents were started with."""

import asyncio
import shutil

from peer.memory.local_state import LocalFiles
from peer.runtime.machine import Machine


async def _delete_briefs(machine: Machine) -> None:
    await asyncio.to_thread(shutil.rmtree, BRIEFS.path(machine), ignore_errors=True)


# An agent reads its brief as it starts, so all can go when anything is forgotten.
BRIEFS = LocalFiles("briefs", on_forget=_delete_briefs)
