"""Which model is chosen, and loading it once in a process. Nothing heavy is imported until then."""

import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from contextui.errors import ContextuiError
from contextui.recall.meaning.embedder import Embedder
from contextui.settings import DEFAULT_MODEL, Settings, default_home

Progress = Callable[[str, int, int], None]
"""Takes a stage, and how much of how much is done."""

_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_TOKENIZER = "tokenizer.json"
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

    @property
    def identity(self) -> str:
        """Changes when the vectors would: also when the files in the user's folder are replaced."""
        if not self.is_local:
            return self.name
        files = (path for pattern in ("*.safetensors", "*.bin", *_WEIGHTS) for path in self.folder.glob(pattern))
        return f"{max((path.stat().st_mtime_ns for path in files), default=0)} {self.folder}"

    @property
    def is_onnx(self) -> bool:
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
    return None if name.lower() in ("", "none") else named(name)


def named(name: str) -> Model:
    if name.startswith(("~", ".")) or Path(name).is_absolute():
        return Model(name, default_home() / os.path.expanduser(name), is_local=True)  # noqa: PTH111 (never raises)
    return Model(name, default_home() / "models" / name.replace("/", "--"), is_local=False)


def required(settings: Settings) -> Model:
    if (model := chosen(settings)) is None:
        raise ModelUnavailable("Search by meaning is off. `contextui config unset search.model` turns it on.")
    return model


def loaded(model: Model) -> Embedder | None:
    return _loaded.get(model.identity)


def load(model: Model) -> Embedder:
    """From this machine; the network is never asked."""
    if not model.is_here:
        if model.is_local:
            raise ModelUnavailable(f"There is no model folder {model.folder}. Mend the setting search.model.")
        raise ModelUnavailable(f"The model {model.name} is not here yet. `contextui index` downloads it.")
    with _loading:
        if (identity := model.identity) not in _loaded:
            _loaded.clear()
            _loaded[identity] = _start(model)
        return _loaded[identity]


def _start(model: Model) -> Embedder:
    try:
        if not model.is_onnx:
            from contextui.recall.meaning import transformers_runtime

            return transformers_runtime.embedder(model.folder)
        from contextui.recall.meaning.onnx_runtime import OnnxEmbedder

        return OnnxEmbedder(model.weights or model.folder / _WEIGHTS[0], model.folder / _TOKENIZER)
    except ContextuiError:
        raise
    except Exception as error:  # The runtimes raise bare exceptions of many kinds.
        way_out = "Mend the setting search.model" if model.is_local else "Delete that folder, and run `contextui index`"
        reason = (str(error).splitlines() or [type(error).__name__])[0][:200].rstrip(".")
        raise ModelUnavailable(f"Cannot load the model in {model.folder}: {reason}. {way_out}.") from error
