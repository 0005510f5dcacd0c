"""The meals that are still to be looked at, likeliest and largest errors first."""

import threading
import time
from collections.abc import Collection
from itertools import chain

from perbite_core.store.folder import RunFolder
from perbite_core.store.relations import connect

_SQL = "SELECT item FROM review_queue"
_LEASE_S = 300
"""How long a meal that one reviewer was handed is kept from the others."""
_PAUSE_PER_READ = 20


class Queue:
    def __init__(self, run: RunFolder) -> None:
        self._run, self._lock = run, threading.Lock()
        self._leases: dict[str, tuple[str, float]] = {}
        self._due_at, self._stamp = 0.0, self._journal_stamp()
        self.items = self._read()

    def after(self, done: Collection[str], seat: str, passed: Collection[str]) -> str | None:
        """The first meal that is not done, passed over, or in front of someone at another seat."""
        self._follow()
        with self._lock:
            now = time.monotonic()
            self._leases = {item: own for item, own in self._leases.items() if own[1] > now}
            waiting = (one for one in self.items if one not in done and one not in passed)
            first = next(waiting, None)
            others = {item for item, (holder, _) in self._leases.items() if holder != seat}
            free = (one for one in chain([first], waiting) if one not in others)
            if item := next(free, first):
                self._leases[item] = seat, now + _LEASE_S
            return item

    def _follow(self) -> None:
        """In the background, so that nobody waits for a large run to be read again."""
        if time.monotonic() > self._due_at and (stamp := self._journal_stamp()) != self._stamp:
            self._stamp, self._due_at = stamp, float("inf")
            reader = threading.Thread(target=self._reread, daemon=True)
            reader.start()
            reader.join(0.1 if self.items else None)

    def _reread(self) -> None:
        began = time.monotonic()
        try:
            self.items = self._read()
        finally:
            self._due_at = began + _PAUSE_PER_READ * (time.monotonic() - began)

    def _read(self) -> list[str]:
        with connect(self._run) as database:
            return [item for (item,) in database.execute(_SQL).fetchall()]

    def _journal_stamp(self) -> list[tuple[str, int]]:
        return [(one.name, one.stat().st_size) for one in self._run.journal_files("jsonl")]
