"""Which model is chosen, and loading it once in a process. Nothing heavy is imported until then."""

import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from contextui.errors import Action, ContextuiError, NextStep, Option
from contextui.paths import MODELS_DIR
from contextui.recall.embedder import Embedder
from contextui.settings import DEFAULT_MODEL, Settings

Progress = Callable[[str, int, int], None]
"""Takes a stage, and how much of how much is done."""

_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_TOKENIZER = "tokenizer.json"
_DECISIVE = re.compile(r".*\.(safetensors|bin|onnx)|config.*\.json")
_loading = threading.Lock()
_loaded: dict[str, Embedder] = {}


class ModelUnavailable(ContextuiError):
    """Search then goes by words alone."""


class Model(NamedTuple):
    name: str
    """As in the settings."""
    folder: Path
    is_local: bool
    """Whether the user named the folder, or it is where the download goes."""
    setting: str = "search.model"
    """The one that names it."""

    @property
    def fetched_by(self) -> Action:
        return Action("index") if self.setting == "search.model" else Action("search", Option("deep"))

    @property
    def identity(self) -> str:
        """Changes when the vectors would: also when the files in the user's folder are replaced."""
        if not self.is_local:
            return self.name
        times = [0]
        for folder in (self.folder, self.folder / "onnx"):
            with suppress(OSError), os.scandir(folder) as entries:
                times += [entry.stat().st_mtime_ns for entry in entries if _DECISIVE.fullmatch(entry.name)]
        return f"{max(times)} {self.folder}"

    @property
    def is_onnx(self) -> bool:
        if self.setting != "search.model":
            return False
        if not self.is_local:
            return self.name == DEFAULT_MODEL
        return self.weights is not None and not (self.folder / "modules.json").exists()

    @property
    def weights(self) -> Path | None:
        return next((path for name in _WEIGHTS if (path := self.folder / name).is_file()), None)

    @property
    def is_here(self) -> bool:
        return self.folder.is_dir()


def chosen(settings: Settings) -> Model | None:
    """None if search by meaning is turned off."""
    name = (os.environ.get("CONTEXTUI_MODEL") or settings["search.model"]).strip()
    return None if name.lower() in ("", "none") else named(name, settings.home)


def named(name: str, home: Path, setting: str = "search.model") -> Model:
    """The model of that name, for the store in the folder `home`."""
    if name.startswith(("~", ".")) or Path(name).is_absolute():
        return Model(name, home / os.path.expanduser(name), True, setting)  # noqa: PTH111 (never raises)
    return Model(name, home / MODELS_DIR / name.replace("/", "--"), False, setting)


def required(settings: Settings) -> Model:
    if (model := chosen(settings)) is None:
        raise ModelUnavailable(
            "Search by meaning is off.", NextStep("{} turns it on.", Action("config.unset", "search.model"))
        )
    return model


def loaded(model: Model) -> Embedder | None:
    return _loaded.get(model.identity)


def load(model: Model) -> Embedder:
    """From this machine; the network is never asked."""
    with _loading:
        if (identity := model.identity) not in _loaded:
            with starting(model):
                _loaded.clear()
                _loaded[identity] = _start(model)
        return _loaded[identity]


def require_runtime(model: Model) -> None:
    from importlib.util import find_spec

    if model.is_onnx and find_spec("onnxruntime") is None:
        raise ModelUnavailable(
            "Search by meaning needs onnxruntime, which has no build for Alpine or Python 3.15, and on older Macs "
            "none for Python 3.13 or later. Install it beside contextui, or use a system and Python that have one.",
            NextStep("{} does without.", Action("config.set", "search.model", "none")),
        )
    if not model.is_onnx and find_spec("sentence_transformers") is None:
        needer = f"The model {model.name}" if model.setting == "search.model" else "Deep search"
        raise ModelUnavailable(
            f"{needer} needs the extra sentence-transformers. In your clone of contextui, run "
            '`pip install ".[sentence-transformers]"` or `pipx install --force ".[sentence-transformers]"`.'
        )


@contextmanager
def starting(model: Model) -> Iterator[None]:
    """Around reading a model from its folder: whatever stands in the way is raised with the way out."""
    if model.is_local and not model.is_here:
        raise ModelUnavailable(f"There is no model folder {model.folder}. Mend the setting {model.setting}.")
    require_runtime(model)
    if not model.is_here:
        raise ModelUnavailable(
            f"The model {model.name} is not here yet.", NextStep("{} downloads it.", model.fetched_by)
        )
    try:
        yield
    except Exception as error:  # The runtimes raise bare exceptions of many kinds.
        step = NextStep("Mend the setting {}.", model.setting)
        reason = (str(error).splitlines() or [type(error).__name__])[0][:200].rstrip(".")
        if "trust_remote_code" in str(error):
            reason = "it comes with code of its own, which contextui never runs"
        elif not model.is_local:
            step = NextStep("Mend the setting {}, or delete that folder and run {}.", model.setting, model.fetched_by)
        raise ModelUnavailable(f"Cannot load the model in {model.folder}: {reason}.", step) from error


def _start(model: Model) -> Embedder:
    if not model.is_onnx:
        from contextui.recall.embedders import TransformersEmbedder

        return TransformersEmbedder(model.folder)
    from contextui.recall.onnx_runtime import OnnxEmbedder

    return OnnxEmbedder(model.weights or model.folder / _WEIGHTS[0], model.folder / _TOKENIZER)
