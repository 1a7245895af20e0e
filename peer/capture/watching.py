"""The thread that notices changed transcripts. It watches single folders, and now and then walks all of them."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

# Unlike `watchfiles.watch`, this is watching as soon as it is made, so a walk after it leaves no gap.
from watchfiles._rust_notify import RustNotify, WatchfilesRustInternalError

from peer.capture.finding import AgentStore, Found, Survey

logger = logging.getLogger(__name__)

STEP_MS, DEBOUNCE_MS, HANDOVER_MS = 50, 150, 20
SWEEP_SECONDS, SWEEP_SECONDS_A_FILE = 60, 0.1  # keeps the sweeps near 0.1% of a core
UNWATCHED_SPEEDUP = 10
WALK_PAUSE = 1.0  # between two walks that were asked for
MODIFIED = 2


class Watcher:
    def __init__(self, stores: Callable[[], list[AgentStore]], report: Callable[[set[Found]], None]) -> None:
        self._stores, self._report = stores, report
        self._wake, self._stopping = threading.Event(), threading.Event()
        self._notify: RustNotify | None = None
        self._watched: set[str] = set()
        self.problem = ""

    def walk_again(self) -> None:
        self._wake.set()

    def stop(self) -> None:
        self._stopping.set()
        self._wake.set()

    def run(self) -> None:
        try:
            while not self._stopping.is_set():
                # Being woken drops waiting changes, a folder made anew among them; and watches may be free by now.
                if self._wake.is_set() or not self._notify:
                    self._watched = set()
                self._wake.clear()
                survey = Survey(self._stores())
                self._watch(survey)
                self._report(survey.everything())
                self._follow(survey)
        finally:
            if self._notify:
                self._notify.close()

    def _follow(self, survey: Survey) -> None:
        """Report changes until it is time for another walk."""
        began = time.monotonic()
        seconds = max(SWEEP_SECONDS, len(survey.files) * SWEEP_SECONDS_A_FILE)
        while not self._stopping.is_set():
            asked = self._wake.is_set()
            until = WALK_PAUSE if asked else seconds / (1 if self._notify else UNWATCHED_SPEEDUP)
            if (left := began + until - time.monotonic()) <= 0:
                return
            changes = self._changes(left, self._stopping if asked else self._wake)
            if any(change != MODIFIED and path in self._watched for change, path in changes):
                self._watched = set()  # a folder made anew under the same name needs a new watch
                self._wake.set()
            found = {one for path in {path for _, path in changes} for one in survey.changed(path)}
            if found := found | self._watch(survey):
                self._report(found)

    def _changes(self, seconds: float, stop: threading.Event) -> set[tuple[int, str]]:
        if not self._notify:
            stop.wait(seconds)
            return set()
        try:
            changes = self._notify.watch(DEBOUNCE_MS, STEP_MS, int(seconds * 1000) + 1, stop)
        except (WatchfilesRustInternalError, OSError):  # such as a name that is not UTF-8
            self._watched, changes = set(), set()
            self._wake.set()
        return changes if isinstance(changes, set) else set()

    def _watch(self, survey: Survey) -> set[Found]:
        """Watch the survey's folders. Return what is in those that were not watched before."""
        found: set[Found] = set()
        while survey.watched != self._watched and not self._stopping.is_set():
            added, self._watched, earlier = survey.watched - self._watched, set(survey.watched), self._notify
            present = _readable(self._watched)
            self._notify = self._opened(present)
            if _readable(self._watched) != present:  # one came or went meanwhile, unseen by the new watch
                self._watched = set()
            if earlier:
                with earlier, suppress(WatchfilesRustInternalError, OSError):
                    missed = earlier.watch(1, 1, HANDOVER_MS, None)
                    for _, path in missed if isinstance(missed, set) else ():
                        found |= survey.changed(path)
            found |= survey.again(added)
        return found

    def _opened(self, folders: list[str]) -> RustNotify | None:
        try:
            # Told to ignore denied permissions, it would ignore every error, such as running out of watches.
            notify, self.problem = RustNotify(folders, False, False, 0, False, False), ""
        except (OSError, WatchfilesRustInternalError) as error:
            if _readable(folders) != folders:  # one has just gone, so the caller tries again
                return None
            if not self.problem:
                logger.warning("Transcripts cannot be watched: %s", error)
            self.problem, notify = f"Transcripts cannot be watched, so new lines are found late: {error}", None
        return notify


def _readable(folders: Iterable[str]) -> list[str]:
    return [folder for folder in folders if os.access(folder, os.R_OK)]
