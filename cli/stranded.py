"""Running a command in the caller's own process, where no background peer can be reached."""

import asyncio
from pathlib import Path

from cli import client
from cli.output import as_text
from cli.parsing import parse
from cli.running import TerminalCall, mcp_call, run_command
from peer import home
from peer.api.operation import Access
from peer.machine import Machine


def _keep_waking() -> None:
    """A thread wakes the event loop through a socket, and Codex's sandbox forbids sending even on that one."""
    asyncio.get_running_loop().call_later(0.002, _keep_waking)


def run_here(words: list[str], cause: client.Unreachable, output: bytearray | None) -> int:
    def tell(kind: str, *values: object) -> None:
        client.perform(kind, list(values), output)

    async def request(kind: str, *values: object) -> object:
        return client.perform(kind, list(values), output)

    async def run() -> int:
        _keep_waking()
        machine = Machine.open_read_only(Path(home.data_folder()))
        try:
            return await run_command(TerminalCall(machine, client.caller(), tell, request), words)
        finally:
            await machine.close()

    if parse(words).operation.access is not Access.READ:
        raise client.Unreachable(f"Nothing was written. {cause.args[0]}", cause.args[1])
    if not Path(home.data_folder(), home.LOG).exists():
        raise cause
    return asyncio.run(run())


def serve_mcp_here(connection: str) -> None:
    from peer.api.mcp_server import serve

    machine = Machine.open_read_only(Path(home.data_folder()))
    asyncio.run(serve(mcp_call(machine, client.caller() | {"connection": connection}), as_text, None))
