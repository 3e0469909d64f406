"""Making vectors while the app or the server runs."""

import os
import sys
import threading
from contextlib import suppress
from typing import Self

from contextui.clock import SECOND, system_clock
from contextui.errors import ContextuiError
from contextui.memory.workspace import Workspace
from contextui.recall.meaning import downloading, models
from contextui.recall.meaning.index import Index
from contextui.settings import Settings

_PAUSE_SECONDS, _PAUSE_AFTER_FAILURE = 1.0, 60.0
_BATCH = 8
_LEASE = 10 * SECOND


class Indexer:
    """A thread that fetches and loads the model once the store has a record, and then keeps the vectors current."""

    def __init__(self, space: Workspace) -> None:
        self._store = space.store
        self._stopping = threading.Event()
        self._working = threading.Lock()
        self._thread = threading.Thread(target=self._run, name="indexer", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        """A download is abandoned. The runtime is waited for a moment, since exiting inside it can abort."""
        self._stopping.set()
        if self._working.acquire(timeout=1.5):
            self._working.release()

    def _run(self) -> None:
        if sys.platform == "linux":  # Only there is it a thread's own.
            with suppress(OSError):
                os.nice(10)
        pause = _PAUSE_SECONDS
        while not self._stopping.wait(pause):
            try:
                pause = 0 if self._step() else _PAUSE_SECONDS
            except ContextuiError:  # A search meets the same trouble, and has someone to tell.
                pause = _PAUSE_AFTER_FAILURE
        self._store.close()

    def _step(self) -> bool:
        """Whether there may be more to do."""
        store = self._store
        model = models.chosen(Settings(store.home))
        if model is None or not store.run("SELECT 1 FROM record LIMIT 1"):
            return False
        if not model.is_here and not downloading.has_failed_lately(model):
            downloading.download(model)
        with self._working:
            if self._stopping.is_set() or not model.is_here:
                return False
            index = Index.of(store, model)
            is_ours = bool(index.file.queued(1)) and index.file.lease(f"{os.getpid()}", system_clock(), _LEASE)
            if is_ours or model.is_onnx:  # The light runtime is worth having ready; PyTorch is not.
                embedder = models.load(model)
                return is_ours and index.embed(store, embedder, _BATCH) > 0
            return False
