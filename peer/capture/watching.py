"""The thread that notices changed transcripts. It watches single folders, and now and then scans every store."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

# Unlike `watchfiles.watch`, this is watching as soon as it is made, so a scan after it leaves no gap.
from watchfiles._rust_notify import RustNotify, WatchfilesRustInternalError

from peer.capture.discovery import AgentStore, Scanner, TranscriptFile

logger = logging.getLogger(__name__)

STEP_MS = 50
DEBOUNCE_MS = 150
HANDOVER_MS = 20  # how long a watch that is being replaced is asked for its last changes
SCAN_SECONDS = 60
SCAN_SECONDS_PER_FILE = 0.1  # keeps the full scans near 0.1% of a core
UNWATCHED_SPEEDUP = 10  # scans are this many times as frequent when no watch can be opened
RESCAN_PAUSE = 1.0  # seconds between two scans that were asked for
MODIFIED = 2  # the library's code for a change that neither adds nor deletes


class Watcher:
    """Calls `report` with transcripts that may have changed. `run` blocks, and other threads call the rest."""

    def __init__(self, stores: Callable[[], list[AgentStore]], report: Callable[[set[TranscriptFile]], None]) -> None:
        self._stores = stores
        self._report = report
        self._wake = threading.Event()
        self._stopping = threading.Event()
        self._notify: RustNotify | None = None
        self._watched: set[str] = set()
        self.problem = ""

    def rescan(self) -> None:
        self._wake.set()

    def stop(self) -> None:
        self._stopping.set()
        self._wake.set()

    def run(self) -> None:
        try:
            while not self._stopping.is_set():
                # Open the watch anew if waking may have lost the news of a recreated folder, or if it failed before.
                if self._wake.is_set() or not self._notify:
                    self._watched = set()
                self._wake.clear()
                scanner = Scanner(self._stores())
                self._watch(scanner)
                self._report(scanner.all_files())
                self._follow(scanner)
        finally:
            if self._notify:
                self._notify.close()

    def _follow(self, scanner: Scanner) -> None:
        """Report changes until it is time for another scan."""
        began = time.monotonic()
        seconds = max(SCAN_SECONDS, len(scanner.files) * SCAN_SECONDS_PER_FILE)
        while not self._stopping.is_set():
            asked = self._wake.is_set()
            if asked:
                interval = RESCAN_PAUSE
            elif self._notify:
                interval = seconds
            else:
                interval = seconds / UNWATCHED_SPEEDUP
            left = began + interval - time.monotonic()
            if left <= 0:
                return
            changes = self._wait_for_changes(left, self._stopping if asked else self._wake)
            if any(change != MODIFIED and path in self._watched for change, path in changes):
                self._watched = set()  # a folder made anew under the same name needs a new watch
                self._wake.set()
            files: set[TranscriptFile] = set()
            for path in {path for _, path in changes}:
                files |= scanner.changed(path)
            files |= self._watch(scanner)
            if files:
                self._report(files)

    def _wait_for_changes(self, seconds: float, stop: threading.Event) -> set[tuple[int, str]]:
        if not self._notify:
            stop.wait(seconds)
            return set()
        try:
            changes = self._notify.watch(DEBOUNCE_MS, STEP_MS, int(seconds * 1000) + 1, stop)
        except (WatchfilesRustInternalError, OSError):  # such as a name that is not UTF-8
            self._watched = set()
            self._wake.set()
            return set()
        return changes if isinstance(changes, set) else set()

    def _watch(self, scanner: Scanner) -> set[TranscriptFile]:
        """Watch the scanner's folders. Return the transcripts in those that were not watched before."""
        files: set[TranscriptFile] = set()
        while scanner.watched != self._watched and not self._stopping.is_set():
            added = scanner.watched - self._watched
            old_watch = self._notify
            self._watched = set(scanner.watched)
            present = _readable(self._watched)
            self._notify = self._open_watch(present)
            if _readable(self._watched) != present:  # one came or went meanwhile, unseen by the new watch
                self._watched = set()
            if old_watch:
                with old_watch, suppress(WatchfilesRustInternalError, OSError):
                    missed = old_watch.watch(1, 1, HANDOVER_MS, None)
                    if isinstance(missed, set):
                        for _, path in missed:
                            files |= scanner.changed(path)
            files |= scanner.rescan(added)
        return files

    def _open_watch(self, folders: list[str]) -> RustNotify | None:
        try:
            # Told to ignore denied permissions, it would ignore every error, such as running out of watches.
            notify = RustNotify(folders, False, False, 0, False, False)
        except (OSError, WatchfilesRustInternalError) as error:
            if _readable(folders) != folders:  # one has just gone, so the caller tries again
                return None
            if not self.problem:
                logger.warning("Transcripts cannot be watched: %s", error)
            self.problem = f"Transcripts cannot be watched, so new lines are found late: {error}"
            return None
        self.problem = ""
        return notify


def _readable(folders: Iterable[str]) -> list[str]:
    return [folder for folder in folders if os.access(folder, os.R_OK)]
