"""Downloading a model from the Hugging Face hub. Its folder appears complete or not at all."""

import json
import logging
import os
import shutil
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

from contextui.errors import NextStep
from contextui.model.vocabulary import Progress
from contextui.recall.models import Model, ModelUnavailable, require_runtime
from contextui.settings import DEFAULT_MODEL, DEFAULT_RERANKER

_REVISIONS = {DEFAULT_MODEL: "751bff37182d3f1213fa05d7196b954e230abad9"}
_HEADERS = {"user-agent": "contextui"}
_ONNX_FILES = ("tokenizer.json", "onnx/model_quantized.onnx")
_SMALL_FILES = (".json", ".txt", ".model", ".jinja")
"""The suffixes of configuration files and vocabularies. Code is never downloaded."""
_WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")
"""Patterns for weight files. A repository often has several formats, and only the first that matches is downloaded."""
_RETRY_SECONDS = 24 * 60 * 60
_MIN_REPORTED_BYTES = 1_000_000
"""Smaller files get no progress bar."""


def has_failed_lately(model: Model) -> bool:
    """Return whether a download of the model failed in the last day."""
    try:
        return 0 <= time.time() - _failure_marker(model).stat().st_mtime < _RETRY_SECONDS
    except OSError:
        return False


def download_unless_failed_lately(model: Model, progress: Progress | None = None) -> None:
    """Download a model, unless a download failed in the last day. Offline, only one search a day then has to wait."""
    if not has_failed_lately(model):
        download(model, progress)


def download(model: Model, progress: Progress | None = None) -> None:
    """Download a model unless it exists or is a local folder. Any failure raises `ModelUnavailable`."""
    if model.exists or model.is_local:
        return
    require_runtime(model)
    logging.getLogger("huggingface_hub").disabled = True
    try:
        model.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        _remove_abandoned_downloads(model.folder.parent)
        with tempfile.TemporaryDirectory(dir=model.folder.parent, prefix=".part-") as temporary:
            _fetch(model, Path(temporary, "model"), progress)
            shutil.rmtree(Path(temporary, "model", ".cache"), ignore_errors=True)
            try:
                Path(temporary, "model").rename(model.folder)
            except OSError:
                if not model.folder.is_dir():  # Otherwise another process was quicker.
                    raise
        _failure_marker(model).unlink(missing_ok=True)
    except Exception as error:  # The hub's client raises its HTTP library's errors as well as its own.
        with suppress(OSError):
            _failure_marker(model).touch()
        if isinstance(error, ModelUnavailable):
            raise
        raise ModelUnavailable(
            f"Could not download the model {model.name}: {_reason(error)}.",
            NextStep(
                "{} tries again, and the setting {} can name a folder that holds it.",
                model.download_action,
                model.setting,
            ),
        ) from error


def _fetch(model: Model, folder: Path, progress: Progress | None) -> None:
    """Download a model's files into a folder, sending the hub as little as possible about the user."""
    import huggingface_hub.constants
    import huggingface_hub.errors
    from tqdm import tqdm

    class ProgressReporter(tqdm):  # type: ignore[misc]
        def __init__(self, *arguments: Any, **options: Any) -> None:
            self.done = options.get("initial", 0)
            super().__init__(*arguments, total=options.get("total"), disable=True)

        def update(self, n: float | None = 1) -> None:
            self.done += n or 0
            if progress and self.total and self.total > _MIN_REPORTED_BYTES:
                progress(f"Downloading {model.name}, once", int(self.done), int(self.total))

    def fetch_all(token: str | bool) -> None:
        request: dict[str, Any] = {"revision": _REVISIONS.get(model.name), "token": token}

        def fetch(name: str) -> Path:
            options: dict[str, Any] = request | {
                "headers": _HEADERS,
                "local_dir": folder,
                "tqdm_class": ProgressReporter,
            }
            return Path(huggingface_hub.hf_hub_download(model.name, name, **options))

        hub = huggingface_hub.HfApi(headers=_HEADERS)
        names = _ONNX_FILES if model.is_onnx else needed_files(model, hub.list_repo_files(model.name, **request), fetch)
        for name in names:
            fetch(name)

    # Set here, since a program may have imported the library before contextui. With telemetry it asks the hub for a
    # list of coding agents, and Xet is a second client, with servers and log files of its own.
    huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True
    huggingface_hub.constants.HF_HUB_DISABLE_XET = True
    tqdm.set_lock(threading.RLock())  # The default lock needs a helper process, which cannot start inside the app.
    huggingface_hub.logging.set_verbosity(logging.CRITICAL)
    try:
        fetch_all(token=False)
    except huggingface_hub.errors.HfHubHTTPError as error:
        # The user's token is sent only for a model that they chose, and only if the hub refuses it anonymously.
        token = os.environ.get("HF_TOKEN", "").strip()
        if not token or error.response.status_code != 401 or model.name in (DEFAULT_MODEL, DEFAULT_RERANKER):
            raise
        fetch_all(token)


def needed_files(model: Model, offered: list[str], fetch: Callable[[str], Path]) -> list[str]:
    """Return the files to download: those among a repository's `offered` files that sentence-transformers reads."""
    modules = json.loads(fetch("modules.json").read_bytes()) if "modules.json" in offered else []
    module_folders = {PurePosixPath(module["path"]) for module in modules} - {PurePosixPath()}
    paths = [path for path in map(PurePosixPath, offered) if len(path.parts) == 1 or module_folders & {*path.parents}]
    weights: list[PurePosixPath] = []
    for parent in dict.fromkeys(path.parent for path in paths):
        by_format = ([path for path in paths if path.parent == parent and path.match(glob)] for glob in _WEIGHTS)
        weights += next(filter(None, by_format), [])
    if not weights:
        raise ModelUnavailable(
            f"The model {model.name} has no weights for sentence-transformers. Fix the setting {model.setting}."
        )
    return [
        *(str(path) for path in paths if path.suffix in _SMALL_FILES and path.name != "modules.json"),
        *map(str, weights),
    ]


def _reason(error: Exception) -> str:
    """Return why a download failed, in words for the user."""
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status in (401, 403, 404):
        return "the hub has no such model, or keeps it private (HF_TOKEN gives access)"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return "that is no model's name" if type(error).__name__ == "HFValidationError" else "the hub cannot be reached"


def _remove_abandoned_downloads(folder: Path) -> None:
    """Delete the temporary folders of processes that ended during a download."""
    for temporary in folder.glob(".part-*"):
        with suppress(OSError):
            if time.time() - temporary.stat().st_mtime > _RETRY_SECONDS:
                shutil.rmtree(temporary)


def _failure_marker(model: Model) -> Path:
    return model.folder.with_name(f"{model.folder.name}.failed")
