"""Running a command in the caller's own process, where no background peer can be reached."""

import asyncio
from pathlib import Path

from cli import client
from cli.parsing import parse
from cli.rendering import as_text
from cli.running import TerminalCall, mcp_call, run_command
from peer import home
from peer.runtime.machine import Machine
from peer.runtime.operation import Access
from peer.runtime.untrusted import inert
from peer.wire import Unreachable


def _keep_waking() -> None:
    """Wake the event loop every 2 ms.

    A thread that has finished wakes the loop through a socket, and Codex's sandbox forbids sending even on that one.
    """
    asyncio.get_running_loop().call_later(0.002, _keep_waking)


def run_here(words: list[str], cause: Unreachable, output: bytearray | None) -> int:
    """Run a command that only reads, on a read-only view of the files. Any other fails with `cause`."""

    def send(kind: str, *values: object) -> None:
        client.perform(kind, list(values), output)

    async def request(kind: str, *values: object) -> object:
        return client.perform(kind, list(values), output)

    async def run(folder: Path) -> int:
        _keep_waking()
        machine = Machine.open_read_only(folder)
        try:
            return await run_command(TerminalCall(machine, client.caller(), send, request), words)
        finally:
            await machine.close()

    operation = parse(words).operation
    data = Path(home.data_folder())
    if operation.access is not Access.READ and operation.name != "export":
        raise Unreachable(f"Nothing was written. {cause.message}", cause.hint)
    if not (data / home.LOG).exists():
        raise cause
    if operation.access is Access.READ:
        return asyncio.run(run(data))

    from cli.views.features.health import left_out
    from peer.memory.integrity.salvaging import readable_copy

    # An export must be complete, so it reads a copy with an index of its own.
    with readable_copy(data) as (copy, losses):
        status = asyncio.run(run(copy))
    if losses is not None:
        send("err", inert(left_out(losses)).encode())
    return status


def serve_mcp_here(connection: str) -> None:
    """Serve MCP on standard input and output, on a read-only view of the files."""
    from peer.interfaces.mcp.server import serve

    machine = Machine.open_read_only(Path(home.data_folder()))
    asyncio.run(serve(mcp_call(machine, client.caller() | {"connection": connection}), as_text, None))
