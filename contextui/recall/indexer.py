"""The background work of the app and the servers: indexing records and history, summarising and backing up."""

import os
import sys
import threading
from collections.abc import Callable
from contextlib import nullcontext, suppress
from time import monotonic
from typing import TYPE_CHECKING, Self

from contextui.clock import SECOND, system_clock
from contextui.core.workspace import Workspace
from contextui.errors import ContextuiError
from contextui.recall import look_alikes, model_download, models
from contextui.recall.vector_index import VectorIndex
from contextui.settings import Settings
from contextui.store import backups, journal, records

if TYPE_CHECKING:
    from contextui.recall.llm_summaries import Summariser

_IDLE_PAUSE_SECONDS = 1.0
_FAILURE_PAUSE_SECONDS = 60.0
_READING_SECONDS, _READING_PAUSE_SECONDS, _FULL_READING_PAUSE_SECONDS = 1.5, 15.0, 1800.0
_EXIT_WAIT_SECONDS = 1.5
"""How long to wait for the model's runtime on exit, since exiting while it runs can abort the process."""
_NICENESS = 10
_BATCH = 8
"""Records are embedded or compared this many at a time, so that the thread can stop soon."""
_LEASE = 10 * SECOND
"""The length of the embedding lease. Of the processes on one store, only its holder embeds and compares."""


class Indexer:
    """A context manager that runs four low-priority threads.

    The first downloads and loads the search model once the store has a record, and keeps the vectors and then the
    look-alikes current. The second sends notes to the summary endpoint, if one is set; it is separate so that embedding
    never waits for that endpoint. The third makes the automatic backups, and the fourth reads new transcripts and
    commits.

    While the indexer of a server runs, hints wait for the model instead of going by words alone.
    """

    def __init__(self, space: Workspace, *, is_server: bool = False) -> None:
        self._serving = models.serving() if is_server else nullcontext()
        self._store = space.store
        self._space = space.fresh()
        self._stopping = threading.Event()
        self._embedding = threading.Lock()
        self._journal_length: int | None = None
        self._summariser: Summariser | None = None
        self._next_reading = self._next_full_reading = 0.0

    def __enter__(self) -> Self:
        self._serving.__enter__()
        steps = {"indexer": self._index, "summariser": self._summarise, "backups": self._back_up, "history": self._read}
        for name, step in steps.items():
            threading.Thread(target=self._repeat, args=[step], name=name, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        """Stop the threads. Downloads and requests that are under way are abandoned."""
        self._serving.__exit__(None, None, None)
        self._stopping.set()
        if self._embedding.acquire(timeout=_EXIT_WAIT_SECONDS):
            self._embedding.release()

    def _repeat(self, step: Callable[[], bool]) -> None:
        """Call `step` repeatedly until the indexer stops.

        Pause after each call, unless it returns True for more work.
        """
        if sys.platform == "linux":  # Elsewhere this would lower the priority of the whole process.
            with suppress(OSError):
                os.nice(_NICENESS)
        pause = _IDLE_PAUSE_SECONDS
        while not self._stopping.wait(pause):
            try:
                self._store.reopen_if_replaced()
                pause = 0 if step() else _IDLE_PAUSE_SECONDS
            except ContextuiError:  # The next search or indexing action meets the same error, and reports it.
                pause = _FAILURE_PAUSE_SECONDS
        self._store.close()

    def _back_up(self) -> bool:
        return backups.run_automatic(self._store, Settings(self._store.home))

    def _read(self) -> bool:
        if (now := monotonic()) < self._next_reading:
            return False
        from contextui.recall.past import reading

        space, everywhere = self._space.fresh(), now >= self._next_full_reading
        if not reading.has_past(space):
            self._next_reading = now + _READING_PAUSE_SECONDS / 5
        elif reading.catch_up(space, seconds=_READING_SECONDS, reach="everywhere" if everywhere else "project"):
            self._next_reading = now + _READING_PAUSE_SECONDS
            if everywhere:
                self._next_full_reading = now + _FULL_READING_PAUSE_SECONDS
        return False  # The pause between slices of a backlog leaves time for the agent's calls.

    def _summarise(self) -> bool:
        if self._summariser is None and Settings(self._store.home)["summaries.url"]:
            from contextui.recall.llm_summaries import Summariser

            self._summariser = Summariser(self._store)
        return self._summariser is not None and self._summariser.step()

    def _index(self) -> bool:
        return self._embed() or self._compare()

    def _compare(self) -> bool:
        # Comparing holds the GIL, which would slow down a run of writes, so it waits for a pause between them.
        earlier, self._journal_length = self._journal_length, journal.length(self._store)
        if earlier not in (None, self._journal_length):
            return False
        with self._embedding:
            space = self._space = self._space.fresh()
            if self._stopping.is_set() or (project := look_alikes.waiting_project(space)) is None:
                return False
            if (model := models.ready(space.settings)) and not _takes_lease(VectorIndex.of(self._store, model)):
                return False
            return look_alikes.compare_waiting(space.for_project(project), _BATCH) > 0

    def _embed(self) -> bool:
        store = self._store
        model = models.configured(Settings(store.home))
        if model is None or not records.approximate_count(store):
            return False
        if not model.exists:
            model_download.download_unless_failed_lately(model)
        with self._embedding:
            if self._stopping.is_set() or not model.exists:
                return False
            index = VectorIndex.of(store, model)
            if index.file.queued(1) and _takes_lease(index):
                return index.embed(store, models.load(model), _BATCH) > 0
            if model.is_onnx:  # This runtime is light enough to keep ready for the first search. PyTorch is not.
                models.load(model)
            return False


def _takes_lease(index: VectorIndex) -> bool:
    return index.file.lease(str(os.getpid()), system_clock(), _LEASE)
