"""Fetching a model from the Hugging Face hub, once. Its folder appears whole or not at all."""

import logging
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from contextui.recall.meaning.models import Model, ModelUnavailable, Progress

_ONNX_FILES = ("tokenizer.json", "onnx/model_quantized.onnx")
_RETRY_SECONDS = 24 * 60 * 60


def has_failed_lately(model: Model) -> bool:
    """So that offline, one search a day pays for the attempt."""
    with suppress(OSError):
        return 0 <= time.time() - _failure_mark(model).stat().st_mtime < _RETRY_SECONDS
    return False


def download(model: Model, progress: Progress | None = None) -> None:
    if model.is_here or model.is_local:
        return
    logging.getLogger("huggingface_hub").disabled = True
    try:
        model.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=model.folder.parent, prefix=".part-") as draft:
            _fetch(model, Path(draft, "model"), progress)
            shutil.rmtree(Path(draft, "model", ".cache"), ignore_errors=True)
            try:
                Path(draft, "model").rename(model.folder)
            except OSError:
                if not model.folder.is_dir():  # Otherwise another process was quicker.
                    raise
        _failure_mark(model).unlink(missing_ok=True)
    except Exception as error:  # The hub's client lets its HTTP library's errors through, among its own.
        with suppress(OSError):
            _failure_mark(model).touch()
        if isinstance(error, ModelUnavailable):
            raise
        raise ModelUnavailable(
            f"Could not download the model {model.name}: {_reason(error)}. `contextui index` tries again, "
            "and the setting search.model can name a folder that holds it."
        ) from error


def _fetch(model: Model, folder: Path, progress: Progress | None) -> None:
    import huggingface_hub
    from tqdm import tqdm

    class Reporting(tqdm):  # type: ignore[misc]
        def __init__(self, *arguments: Any, **options: Any) -> None:
            self.done = options.get("initial", 0)
            super().__init__(*arguments, total=options.get("total"), disable=True)

        def update(self, n: float | None = 1) -> None:
            self.done += n or 0
            if progress and self.total and self.total > 1_000_000:
                progress(f"Downloading {model.name}, once", int(self.done), int(self.total))

    huggingface_hub.logging.set_verbosity(logging.CRITICAL)
    for name in _ONNX_FILES if model.is_onnx else _transformers_files(model):
        huggingface_hub.hf_hub_download(model.name, name, local_dir=folder, tqdm_class=Reporting)


def _transformers_files(model: Model) -> list[str]:
    from contextui.recall.meaning import transformers_runtime

    return transformers_runtime.files(model.name)


def _reason(error: Exception) -> str:
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status in (401, 403, 404):
        return "the hub has no such model, or keeps it private"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return "that is no model's name" if type(error).__name__ == "HFValidationError" else "the hub cannot be reached"


def _failure_mark(model: Model) -> Path:
    return model.folder.with_name(f"{model.folder.name}.failed")
