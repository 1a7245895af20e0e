"""Running a command in the caller's own directory, process group and sandbox, and collecting what it prints."""

import os
import select
import signal
import subprocess
import time

from cli import client
from cli.routing import MAX_OUTPUT, STDERR, STDOUT, Parts, deliver

SECONDS, MAX_SECONDS = 120, 600
TIMED_OUT = 124  # as with timeout(1)
GRACE_SECONDS = 2.0  # between asking a command to end and killing it
DRAIN_SECONDS = 0.2  # a child left in the background may hold the pipes for ever
STOPS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP


def run_routed(
    words: list[str], tool: str, label: str, seconds: float = SECONDS, depth: str | None = None, json: bool = False
) -> int:
    """Return the status that a shell would give."""
    started = time.monotonic()
    try:
        process = subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, close_fds=False)
    except OSError as error:
        missing = isinstance(error, FileNotFoundError)
        status, reason = (127, "command not found") if missing else (126, error.strerror)
        deliver([(STDERR, os.fsencode(f"peer: {words[0]}: {reason}\n"))], tool, label, depth, json, status=status)
        return status
    watch = Watch(process)
    status, stopped = watch.until(started + seconds)
    if status == TIMED_OUT and stopped:
        stopped = f"timed out after {seconds:g} s (--timeout allows up to {MAX_SECONDS})"
    facts = {"status": status, "seconds": time.monotonic() - started, "stopped": stopped}
    deliver(watch.parts, tool, label, depth, json, **facts)
    return status


class Watch:
    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdout and process.stderr
        self.process, self.pipes = process, {process.stdout.fileno(): STDOUT, process.stderr.fileno(): STDERR}
        self.parts: Parts = []
        self.size = 0

    def until(self, deadline: float) -> tuple[int, str]:
        """Return the command's status, and why it was stopped if it was."""
        signals: list[int] = []
        for number in STOPS:
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, lambda caught, _: signals.append(caught))
        while self.process.poll() is None and not signals and time.monotonic() < deadline:
            self._collect(0.05)
        late = self.process.returncode is None and not signals
        if self.process.returncode is None:
            self._stop(signals[0] if signals else signal.SIGTERM)
        deadline = time.monotonic() + DRAIN_SECONDS
        while self._collect(0) and time.monotonic() < deadline:
            pass
        for number in STOPS:
            signal.signal(number, signal.SIG_DFL)
        if late:
            return TIMED_OUT, "timed out"
        status = self.process.wait()
        return (status, "") if status >= 0 else (128 - status, f"killed by signal {-status}")

    def _collect(self, seconds: float) -> bool:
        ready = select.select(self.pipes, [], [], seconds if self.pipes else min(seconds, 0.001))[0]
        for pipe in ready:
            if data := os.read(pipe, 1 << 20):
                self.parts.append((self.pipes[pipe], data))
                self.size += len(data)
            else:
                del self.pipes[pipe]
        while self.size > MAX_OUTPUT and self.parts:  # too much to keep, so it is passed on
            client.write(*self.parts.pop(0))
        return bool(ready)

    def _stop(self, number: int) -> None:
        """End the command and all that it started. Its process group is the caller's, so that cannot be signalled."""
        from contextlib import suppress

        import psutil

        family = []
        with suppress(psutil.Error):
            family = psutil.Process(self.process.pid).children(recursive=True)
        self.process.send_signal(number)
        for member in family:
            with suppress(psutil.Error):
                member.send_signal(number)
        deadline = time.monotonic() + GRACE_SECONDS
        while (self.process.poll() is None or self.pipes) and time.monotonic() < deadline:
            self._collect(0.05)
        self.process.kill()
        for member in family:
            with suppress(psutil.Error):
                member.kill()
        self.process.wait()
