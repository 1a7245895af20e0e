"""The local state of digests: counts of saved tokens, and the cache of raw output."""

import asyncio
from collections.abc import Callable

from index.core.scope import Scope
from peer import home
from peer.features.digests.output_cache import CachedOutput, OutputCache
from peer.features.digests.tallies import Tally
from peer.memory.erasure.recent import RecentErasures
from peer.memory.local_state import KEEP, LocalFiles, Topic
from peer.memory.places import recent_place_of
from peer.memory.view import OwnMemory, View
from peer.runtime.machine import Machine, Service


class CacheLock(Service):
    """Holds the lock for changing the output cache, so that nothing is stored while forgetting clears it."""

    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self.lock = asyncio.Lock()


async def _erase_forgotten_outputs(machine: Machine) -> None:
    """Delete the cached outputs that belong to something forgotten, or may, where they do not say whose they are."""
    if not OUTPUTS.path(machine).exists():
        return
    memory = OwnMemory(machine)
    await memory.caught_up()

    def erase(view: View) -> None:
        erasures = RecentErasures(view)
        has_own_session = erasures.has_own_session()

        def may_stay(output: CachedOutput, stored_at: int) -> bool:
            place = recent_place_of(output.folder) if output.folder else None
            return not (
                erasures.is_forgotten(output.session)
                or (has_own_session and not view.sources(Scope(subjects=[output.session])))
                or stored_at <= erasures.project_forgotten_at(place)
                or erasures.holds_secret("\n".join([output.path, output.folder, output.text]))
            )

        OutputCache(OUTPUTS.path(machine)).keep_only(may_stay)

    async with machine.service(CacheLock).lock:
        await memory.read(erase)


async def _erase_outputs_with_secrets(machine: Machine, holds_secret: Callable[[str], bool]) -> None:
    cache = OutputCache(OUTPUTS.path(machine))
    async with machine.service(CacheLock).lock:
        await asyncio.to_thread(cache.keep_only, lambda output, _: not holds_secret(output.text))


TALLIES = Topic("router tallies", Tally, on_forget=KEEP)  # by `TallyKey`, with spaces between its parts
OUTPUTS = LocalFiles(home.ROUTER, on_forget=_erase_forgotten_outputs, on_new_rules=_erase_outputs_with_secrets)
