"""The embedding model and the reranker that the settings name, and loading each once per process.

Nothing heavy is imported until a model is loaded.
"""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from contextui.errors import Action, ContextuiError, NextStep, Option
from contextui.paths import MODELS_DIR
from contextui.settings import DEFAULT_MODEL, Settings

if TYPE_CHECKING:
    from contextui.recall.embedders import CrossEncoder, Embedder

_EMBEDDER_SETTING, _RERANKER_SETTING = "search.model", "search.reranker"
_TURNED_OFF = ("", "none")
_ONNX_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_AFFECTS_VECTORS = re.compile(r".*\.(safetensors|bin|onnx)|config.*\.json")
_MAX_REASON_LENGTH = 200
_WORDS_CHECKED = 30
_MIN_KNOWN_LETTERS = 0.45
"""In English, words that the default model knows whole have more than this share of the letters."""

# Each cache holds at most one model, by its identity.
_loading = threading.Lock()
_loaded: "dict[str, Embedder]" = {}
_loading_reranker = threading.Lock()
_loaded_rerankers: "dict[str, CrossEncoder]" = {}
_servers: list[None] = []
"""One entry for each server that is running in this process."""


class ModelUnavailable(ContextuiError):
    """A model is turned off, missing or broken. A hybrid search then uses words alone."""


class Model(NamedTuple):
    """A model's name and the folder that holds its files, or will once they are downloaded."""

    name: str
    """The name on the hub or the path, as the setting has it."""
    folder: Path
    is_local: bool
    """Whether the user named a folder, so that there is nothing to download."""
    setting: str = _EMBEDDER_SETTING
    """The setting that names this model."""

    @property
    def exists(self) -> bool:
        return self.folder.is_dir()

    @property
    def download_action(self) -> Action:
        """The action with which a user can download this model."""
        return Action("index") if self.setting == _EMBEDDER_SETTING else Action("search", Option("deep"))

    @property
    def identity(self) -> str:
        """A text that changes whenever the model's vectors would, as when the files in a local folder are replaced."""
        if not self.is_local:
            return self.name
        times = [0]
        for folder in (self.folder, self.folder / "onnx"):
            with suppress(OSError), os.scandir(folder) as entries:
                times += [entry.stat().st_mtime_ns for entry in entries if _AFFECTS_VECTORS.fullmatch(entry.name)]
        return f"{max(times)} {self.folder}"

    @property
    def is_onnx(self) -> bool:
        """Whether ONNX Runtime runs this model. Any other model needs sentence-transformers."""
        if self.setting != _EMBEDDER_SETTING:
            return False
        if not self.is_local:
            return self.name == DEFAULT_MODEL
        return self.onnx_weights is not None and not (self.folder / "modules.json").exists()

    @property
    def onnx_weights(self) -> Path | None:
        return next((path for name in _ONNX_WEIGHTS if (path := self.folder / name).is_file()), None)


def named(name: str, home: Path, setting: str = _EMBEDDER_SETTING) -> Model:
    """Return the model with this name or path, for the store in the folder `home`."""
    if name.startswith(("~", ".")) or Path(name).is_absolute():
        return Model(name, home / os.path.expanduser(name), True, setting)  # noqa: PTH111 (never raises)
    return Model(name, home / MODELS_DIR / name.replace("/", "--"), False, setting)


def configured(settings: Settings) -> Model | None:
    """Return the embedding model, or None if search by meaning is turned off."""
    name = (os.environ.get("CONTEXTUI_MODEL") or settings[_EMBEDDER_SETTING]).strip()
    return None if name.lower() in _TURNED_OFF else named(name, settings.home)


def required(settings: Settings) -> Model:
    """Return the embedding model, or raise `ModelUnavailable` if search by meaning is turned off."""
    if (model := configured(settings)) is None:
        raise _turned_off("Search by meaning", _EMBEDDER_SETTING)
    return model


def reranker(settings: Settings) -> Model:
    """Return the cross-encoder, or raise `ModelUnavailable` if deep search is turned off."""
    name = settings[_RERANKER_SETTING].strip()
    if name.lower() in _TURNED_OFF:
        raise _turned_off("Deep search", _RERANKER_SETTING)
    return named(name, settings.home, _RERANKER_SETTING)


def loaded(model: Model) -> "Embedder | None":
    """Return the model's embedder if it is already in memory."""
    return _loaded.get(model.identity)


def ready(settings: Settings, *, load_now: bool = False) -> Model | None:
    """Return the embedding model if it is in memory, or None. This never uses the network.

    The model is first read from disk if the caller asks for that, or if this process is serving agents.
    """
    model = configured(settings)
    if model and (load_now or _servers):
        with suppress(ModelUnavailable):  # The next search meets the same error, and reports it.
            load(model)
    return model if model and loaded(model) else None


@contextmanager
def serving() -> Iterator[None]:
    """Make `ready` wait for the model, so that a server that has just started answers as it will later."""
    _servers.append(None)
    try:
        yield
    finally:
        _servers.pop()


def load(model: Model) -> "Embedder":
    """Return the model's embedder, reading it from disk the first time. This never uses the network."""
    with _loading:
        if (identity := model.identity) not in _loaded:
            with _explained_failures(model):
                from contextui.recall.embedders import OnnxEmbedder, TransformersEmbedder

                _loaded.clear()
                if model.is_onnx:
                    weights = model.onnx_weights or model.folder / _ONNX_WEIGHTS[0]
                    _loaded[identity] = OnnxEmbedder(weights, model.folder / "tokenizer.json")
                else:
                    _loaded[identity] = TransformersEmbedder(model.folder)
        return _loaded[identity]


def can_read(model: Model, text: str) -> bool:
    """Return whether a model understands a text. To the default one, any two texts that are not English look alike."""
    words = re.findall(r"[^\W\d_]+", text)[:_WORDS_CHECKED] if model.is_onnx else []
    embedder = load(model)
    known = sum(len(word) for word in words if embedder.token_count(word) == 1)
    return known >= _MIN_KNOWN_LETTERS * sum(map(len, words))


def load_reranker(model: Model) -> "CrossEncoder":
    """Return the cross-encoder, reading it from disk the first time. This never uses the network."""
    with _loading_reranker:
        if (identity := model.identity) not in _loaded_rerankers:
            with _explained_failures(model):
                from contextui.recall.embedders import CrossEncoder

                _loaded_rerankers.clear()
                _loaded_rerankers[identity] = CrossEncoder(model.folder)
        return _loaded_rerankers[identity]


def require_runtime(model: Model) -> None:
    """Raise `ModelUnavailable` if the library that runs a model is not installed."""
    from importlib.util import find_spec

    if model.is_onnx and find_spec("onnxruntime") is None:
        raise ModelUnavailable(
            "Search by meaning needs onnxruntime, which has no build for Alpine or Python 3.15, and on older Macs "
            "none for Python 3.13 or later. Install it beside contextui, or use a system and Python that have one.",
            NextStep("{} does without.", Action("config.set", _EMBEDDER_SETTING, "none")),
        )
    if not model.is_onnx and find_spec("sentence_transformers") is None:
        subject = f"The model {model.name}" if model.setting == _EMBEDDER_SETTING else "Deep search"
        raise ModelUnavailable(
            f"{subject} needs the extra sentence-transformers. In your clone of contextui, run "
            '`pip install ".[sentence-transformers]"` or `pipx install --force ".[sentence-transformers]"`.'
        )


def _turned_off(feature: str, setting: str) -> ModelUnavailable:
    return ModelUnavailable(f"{feature} is off.", NextStep("{} turns it on.", Action("config.unset", setting)))


@contextmanager
def _explained_failures(model: Model) -> Iterator[None]:
    """Check that a model can be loaded, and turn any failure to load it into `ModelUnavailable` with a next step."""
    if model.is_local and not model.exists:
        raise ModelUnavailable(f"There is no model folder {model.folder}. Fix the setting {model.setting}.")
    require_runtime(model)
    if not model.exists:
        raise ModelUnavailable(
            f"The model {model.name} is not here yet.", NextStep("{} downloads it.", model.download_action)
        )
    try:
        yield
    except Exception as error:  # The runtimes raise exceptions of many types.
        step = NextStep("Fix the setting {}.", model.setting)
        reason = (str(error).splitlines() or [type(error).__name__])[0][:_MAX_REASON_LENGTH].rstrip(".")
        if "trust_remote_code" in str(error):
            reason = "it comes with code of its own, which contextui never runs"
        elif not model.is_local:
            step = NextStep(
                "Fix the setting {}, or delete that folder and run {}.", model.setting, model.download_action
            )
        raise ModelUnavailable(f"Cannot load the model in {model.folder}: {reason}.", step) from error
