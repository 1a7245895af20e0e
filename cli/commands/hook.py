"""Answer an agent's hook: `peer hook AGENT [EVENT]`, with the agent's payload on standard input.

It prints nothing when it has nothing to say, and always exits 0 in under a second, since any other status can block
the agent. PEER_HOOK_SECONDS changes that deadline.
"""

import _signal  # type: ignore[import-not-found]
import os
import select
import time

from cli import client
from peer import home

GROUP = "AGENTS"
DEADLINE_SECONDS = 0.8
PAUSE_SECONDS = 0.03  # some agents keep standard input open after the payload
MAX_PAYLOAD = 32 << 20


def read_payload() -> bytes:
    """Read standard input until it ends, or until it pauses after what looks like the end of a JSON object."""
    data = bytearray()
    while True:
        looks_whole = data[-16:].rstrip().endswith(b"}")
        ready, _, _ = select.select([0], [], [], PAUSE_SECONDS if looks_whole else None)
        part = os.read(0, 1 << 20) if ready else b""
        if not part:
            return bytes(data)
        data += part
        if len(data) > MAX_PAYLOAD:
            raise ValueError(f"the payload is over {MAX_PAYLOAD >> 20} MB")


def give_up(number: int, frame: object) -> None:
    raise RuntimeError("the deadline passed")


def relay(arguments: list[str]) -> None:
    """Pass the payload to the background peer, and print its answer if that comes before the deadline."""
    seconds = float(os.environ.get("PEER_HOOK_SECONDS") or DEADLINE_SECONDS)
    deadline = time.monotonic() + seconds
    _signal.signal(_signal.SIGALRM, give_up)
    _signal.setitimer(_signal.ITIMER_REAL, seconds)
    try:
        payload = read_payload()
        connection = client.connect("hook")
        connection.send(arguments, client.caller(), payload, deadline - time.monotonic())
        (answer,) = connection.receive()
    finally:
        _signal.setitimer(_signal.ITIMER_REAL, 0)
    if answer:
        client.write(1, answer)
        connection.socket.send(b"\n")  # tells the background peer that the agent has had the answer


def log(message: str) -> None:
    try:
        with open(os.path.join(home.data_folder(), home.DIAGNOSTICS), "a", errors="replace") as diagnostics:
            diagnostics.write(f"{time.strftime('%F %T')} WARNING {message}\n")
    except OSError:
        pass


def main(arguments: list[str]) -> int:
    if arguments in (["-h"], ["--help"]):
        from cli.failure import Help

        raise Help(f"usage: peer hook AGENT [EVENT]\n\n{__doc__}")
    try:
        relay(arguments)
    except client.ForeignSocket:
        pass  # the file of diagnostics is that user's too
    except (Exception, KeyboardInterrupt) as error:
        log(f"peer hook {' '.join(arguments)}: {error!r}")
    return 0
