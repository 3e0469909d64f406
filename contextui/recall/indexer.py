"""Making vectors, and having summaries written, while the app or the server runs."""

import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Self

from contextui.clock import SECOND, system_clock
from contextui.core.workspace import Workspace
from contextui.errors import ContextuiError
from contextui.recall import model_download, models
from contextui.recall.vector_index import Index
from contextui.settings import Settings
from contextui.store import backups

if TYPE_CHECKING:
    from contextui.recall.llm_summaries import Summariser

_PAUSE_SECONDS, _PAUSE_AFTER_FAILURE = 1.0, 60.0
_BATCH = 8
_LEASE = 10 * SECOND


class Indexer:
    """A thread that fetches and loads the model once the store has a record, and then keeps the vectors current.

    A second thread takes notes to the summary endpoint, if there is one, so that no vector waits for the network.
    A third keeps up the automatic backups.
    """

    def __init__(self, space: Workspace) -> None:
        self._store = space.store
        self._stopping = threading.Event()
        self._working = threading.Lock()
        self._summariser: Summariser | None = None

    def __enter__(self) -> Self:
        for name, step in (("indexer", self._step), ("summariser", self._summarise), ("backups", self._back_up)):
            threading.Thread(target=self._run, args=[step], name=name, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        """Downloads and requests are abandoned. The runtime gets a moment, since exiting inside it can abort."""
        self._stopping.set()
        if self._working.acquire(timeout=1.5):
            self._working.release()

    def _run(self, step: Callable[[], bool]) -> None:
        if sys.platform == "linux":  # Only there is it a thread's own.
            with suppress(OSError):
                os.nice(10)
        pause = _PAUSE_SECONDS
        while not self._stopping.wait(pause):
            try:
                self._store.reopen_if_replaced()
                pause = 0 if step() else _PAUSE_SECONDS
            except ContextuiError:  # A search or `index` meets the same trouble, and has someone to tell.
                pause = _PAUSE_AFTER_FAILURE
        self._store.close()

    def _back_up(self) -> bool:
        return backups.run_automatic(self._store, Settings(self._store.home))

    def _summarise(self) -> bool:
        if self._summariser is None and Settings(self._store.home)["summaries.url"]:
            from contextui.recall.llm_summaries import Summariser

            self._summariser = Summariser(self._store)
        return self._summariser is not None and self._summariser.step()

    def _step(self) -> bool:
        """Whether there may be more to do."""
        store = self._store
        model = models.chosen(Settings(store.home))
        if model is None or not store.run("SELECT 1 FROM record LIMIT 1"):
            return False
        if not model.is_here and not model_download.has_failed_lately(model):
            model_download.download(model)
        with self._working:
            if self._stopping.is_set() or not model.is_here:
                return False
            index = Index.of(store, model)
            is_ours = bool(index.file.queued(1)) and index.file.lease(f"{os.getpid()}", system_clock(), _LEASE)
            if is_ours or model.is_onnx:  # The light runtime is worth having ready; PyTorch is not.
                embedder = models.load(model)
                return is_ours and index.embed(store, embedder, _BATCH) > 0
            return False
