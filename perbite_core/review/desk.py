"""Where decisions are made, by the review page and the dashboard alike."""

import getpass
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from perbite_core.errors import InputRefused, PerBiteError
from perbite_core.inputs.naming import folded
from perbite_core.store import publish
from perbite_core.store.folder import RunFolder
from perbite_core.store.following import FollowedJournal
from perbite_core.store.reviews import Decision, Entry, ReviewLog
from perbite_core.store.schema import Line

MAX_TEXT = 500
_DEPENDS_ON_WHAT_WAS_SEEN = ("swap", "outline", "undo")


class Desk:
    """Its methods may be called from several threads, and other desks may be at the same run."""

    def __init__(self, run: RunFolder, journal: FollowedJournal | None = None) -> None:
        self.run, self._journal = run, journal or FollowedJournal(run)
        self._log, self._lock = ReviewLog(run), threading.RLock()
        self._published: int | None = None
        """When the views that this desk published were written."""

    def lines(self, item: str) -> list[Line]:
        lines = self._journal.item_states(item)
        if not (lines and all(one["status"] in ("done", "failed") for one in lines)):
            raise InputRefused(f"{item!r} is not in this run, or has not been measured yet.")
        return lines

    def entries(self, item: str) -> list[Entry]:
        with self._lock:
            return list(self._log.entries(item))

    def statuses(self) -> dict[str, str]:
        """Of each meal that needs no further look."""
        with self._lock:
            lasts = (own[-1] for own in self._log.by_item().values())
            return {one.item: one.review_status for one in lasts if one.review_status}

    def decide(self, item: str, made: Decision, seen: int | None = None) -> None:
        """`seen` is how many entries the meal had when the reviewer looked at it."""
        from perbite_core.review.deciding import record

        made = _tidied(made, [one["food"] for one in self.run.record().get("foods", [])])
        with self._lock, self._writing():
            entries = self._log.entries(item)
            if made.decision in _DEPENDS_ON_WHAT_WAS_SEEN and seen not in (None, len(entries)):
                raise InputRefused("This meal has just been changed elsewhere. Look at it again.")
            lines = self.lines(item)
            self._publish_views()
            record(self.run, self._log, lines, made)

    def close(self) -> None:
        """Leaves results.duckdb as tables again, unless a driver is going to."""
        if self._published is not None:
            with self._lock, self._writing():
                if self.run.driver_pid() is None:
                    publish.publish_tables(self.run)

    def _publish_views(self) -> None:
        """So that results.duckdb has each decision from the moment that it is made."""
        results = self.run.results
        if not (results.exists() and results.stat().st_mtime_ns == self._published):
            self.run.reviews.mkdir(exist_ok=True)
            self.run.review_log.touch()
            publish.publish_views(self.run)
            self._published = results.stat().st_mtime_ns

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            with self.run.publishing():
                yield
        except OSError as error:
            raise PerBiteError(f"{self.run.path} cannot be written to: {error.strerror}.") from None


def _tidied(made: Decision, known_foods: list[str]) -> Decision:
    """A name is spelt as the food table spells it."""
    name, note, reviewer = (
        " ".join((one or "").split()) for one in (made.name, made.note, made.reviewer)
    )
    if max(map(len, (name, note, reviewer, made.food or ""))) > MAX_TEXT:
        raise InputRefused(f"A name or a note may have at most {MAX_TEXT} characters.")
    name = next((one for one in known_foods if folded(one) == folded(name)), name)
    return replace(
        made, name=name or None, note=note or None, reviewer=reviewer or getpass.getuser()
    )
