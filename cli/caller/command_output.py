"""Running a command in the caller's own directory, process group and sandbox, and collecting what it prints."""

import os
import select
import signal
import subprocess
import time

from cli import client
from cli.caller.digests import MAX_OUTPUT, STDERR, STDOUT, Chunks, print_digest

DEFAULT_SECONDS = 120
MAX_SECONDS = 600
TIMED_OUT = 124  # as with timeout(1)
POLL_SECONDS = 0.05
GRACE_SECONDS = 2.0  # between asking a command to end and killing it
DRAIN_SECONDS = 0.2  # a child left in the background may hold the pipes for ever
STOP_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP


def run_and_digest(
    words: list[str],
    tool: str,
    label: str,
    seconds: float = DEFAULT_SECONDS,
    depth: str | None = None,
    json: bool = False,
) -> int:
    """Run a command, print a digest of its output, and return the exit status that a shell would give."""
    started = time.monotonic()
    try:
        process = subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, close_fds=False)
    except OSError as error:
        if isinstance(error, FileNotFoundError):
            status, reason = 127, "command not found"
        else:
            status, reason = 126, str(error.strerror)
        print_digest([(STDERR, os.fsencode(f"peer: {words[0]}: {reason}\n"))], tool, label, depth, json, status=status)
        return status
    collector = OutputCollector(process)
    status, stopped = collector.wait(started + seconds)
    if status == TIMED_OUT and stopped:
        stopped = f"timed out after {seconds:g} s (--timeout allows up to {MAX_SECONDS})"
    facts = {"status": status, "seconds": time.monotonic() - started, "stopped": stopped}
    print_digest(collector.chunks, tool, label, depth, json, **facts)
    return status


class OutputCollector:
    """Reads a running command's output, and stops the command at a deadline or when this process gets a signal."""

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdout and process.stderr
        self.chunks: Chunks = []
        self._process = process
        self._pipes = {process.stdout.fileno(): STDOUT, process.stderr.fileno(): STDERR}
        self._total_bytes = 0

    def wait(self, deadline: float) -> tuple[int, str]:
        """Collect output until the command ends. Return its exit status, and why it was stopped if it was."""
        signals: list[int] = []
        for number in STOP_SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, lambda caught, _: signals.append(caught))
        while self._process.poll() is None and not signals and time.monotonic() < deadline:
            self._collect(POLL_SECONDS)
        timed_out = self._process.returncode is None and not signals
        if self._process.returncode is None:
            self._stop(signals[0] if signals else signal.SIGTERM)
        drain_deadline = time.monotonic() + DRAIN_SECONDS
        while self._collect(0) and time.monotonic() < drain_deadline:
            pass
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        if timed_out:
            return TIMED_OUT, "timed out"
        status = self._process.wait()
        if status < 0:
            return 128 - status, f"killed by signal {-status}"
        return status, ""

    def _collect(self, seconds: float) -> bool:
        """Wait up to some seconds for output, read it, and return whether any pipe was ready."""
        if not self._pipes:
            seconds = min(seconds, 0.001)  # with both pipes closed, the command is about to end
        ready, _, _ = select.select(self._pipes, [], [], seconds)
        for pipe in ready:
            if data := os.read(pipe, 1 << 20):
                self.chunks.append((self._pipes[pipe], data))
                self._total_bytes += len(data)
            else:
                del self._pipes[pipe]
        while self._total_bytes > MAX_OUTPUT and self.chunks:  # too much to keep, so it is printed as it comes
            client.write(*self.chunks.pop(0))
        return bool(ready)

    def _stop(self, number: int) -> None:
        """End the command and all that it started. Its process group is the caller's, so that cannot be signalled."""
        from contextlib import suppress

        import psutil

        descendants = []
        with suppress(psutil.Error):
            descendants = psutil.Process(self._process.pid).children(recursive=True)
        self._process.send_signal(number)
        for descendant in descendants:
            with suppress(psutil.Error):
                descendant.send_signal(number)
        deadline = time.monotonic() + GRACE_SECONDS
        while (self._process.poll() is None or self._pipes) and time.monotonic() < deadline:
            self._collect(POLL_SECONDS)
        self._process.kill()
        for descendant in descendants:
            with suppress(psutil.Error):
                descendant.kill()
        self._process.wait()
