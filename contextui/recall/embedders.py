"""The classes that run models: ONNX Runtime by default, and sentence-transformers for other models and reranking.

This module imports NumPy, so other modules import it only when they load a model.
"""

import ctypes
import logging
import os
import re
import sys
import threading
import warnings
from collections.abc import Hashable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import numpy
from numpy.typing import NDArray

Vectors: TypeAlias = NDArray[numpy.float32]

_ONNX_MAX_TOKENS = 256
"""The most tokens of a text that the default model reads."""
_TRANSFORMERS_MAX_TOKENS = 384
"""The most tokens that other models read. A passage of prose is about 200 tokens, and one of code up to 400."""
_GPU_BATCH, _CPU_BATCH = 64, 4
"""Batch sizes. A batch is padded to its longest text, which wastes time on a CPU but not on a GPU."""
_UNDECLARED_PROMPTS = {
    r"\be5-(small|base|large)\b(?!-instruct)": ("query: ", "passage: "),
    r"\bbge-\w+-en\b": ("Represent this sentence for searching relevant passages: ", ""),
}
"""The query and passage prompts, by name pattern, of models whose files omit the prompts used in training."""
_LIBRARIES = ("sentence_transformers", "transformers", "torch", "huggingface_hub", "sklearn")

# Calibration puts every model on one scale, where unrelated texts have a cosine near 0. To some models, such as e5, any
# two texts have a cosine of 0.75, because all their vectors share one large component. Subtracting it lets one set of
# thresholds serve all models, and lets the sign bits in `nearest_neighbours` tell vectors apart.
# Stored vectors depend on these values: a change needs a new `_FORMAT` in store/vectors.py.
_NO_CORRECTION_COSINE, _FULL_CORRECTION_COSINE = 0.1, 0.3
"""As the mean cosine of `_UNRELATED_TEXTS` rises between these values, the correction grows from none to full."""
_UNRELATED_TEXTS = (
    "The ferry leaves the harbour at dawn.",
    "how long to boil an egg",
    "Interest rates rose again in the autumn, and lenders grew wary of small firms.",
    "She tuned the cello before the second movement.",
    "Why do cats purr?",
    "Rename the helper and update its callers",
    "Granite weathers slowly into sand and clay.",
    "The goalkeeper was sent off in extra time.",
    "cheap flights to Lisbon",
    "We agreed to postpone the meeting until everyone has read the proposal.",
    "A fever that lasts three days needs a doctor.",
    "Who built the Roman aqueducts?",
    "Prune the roses in late winter.",
    "The court dismissed the appeal with costs.",
    "wool socks",
    "The printer driver crashes when the tray is empty; restarting it helps for a while.",
    "Jupiter has dozens of moons.",
    "My grandmother taught me to play chess.",
    "What is the square root of a negative number?",
    "Replace the brake pads every other year.",
    "Heavy snow is expected in the north tonight.",
    "history of abstract painting",
    "The novel ends where it began, in an empty house by a lake.",
    "Voters go to the polls on Thursday.",
    "Add a dark theme to the settings page",
    "Bees find flowers by their ultraviolet patterns.",
    "When does the library close?",
    "The rent includes heating but not electricity.",
    "irregular verbs",
    "Thanks, that worked. I will write it down next time.",
    "Steel is an alloy of iron and carbon.",
    "Pupils sit their final exams in June.",
)


class Embedder(Hashable, Protocol):
    """Turns texts into vectors of length 1. Several threads may call it at once."""

    def passages(self, texts: Sequence[str]) -> Vectors:
        """Return a matrix with a row for each text."""

    def query(self, text: str) -> Vectors:
        """Return the vector of a search query."""

    def token_count(self, word: str) -> int:
        """Return how many tokens the model splits a word into. Common words have few tokens."""


class OnnxEmbedder:
    """Runs a sentence model that was exported to ONNX. It starts in a fraction of PyTorch's time and memory."""

    def __init__(self, weights: Path, tokenizer: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        # For builds that ignore ORT_DISABLE_TELEMETRY, and programs that loaded the runtime before contextui.
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        # Use the arena only for working memory. It then keeps 10 MB, where glibc would keep 28 MB in fragments.
        options.add_session_config_entry("session.use_device_allocator_for_initializers", "1")
        options.enable_mem_pattern = False  # It would keep a plan for each length of text.
        options.intra_op_num_threads = 1  # Callers run several texts at once, or have other work for the cores.
        self._session = onnxruntime.InferenceSession(str(weights), options, providers=["CPUExecutionProvider"])
        self._inputs = [given.name for given in self._session.get_inputs()]
        self._tokenizer = Tokenizer.from_file(str(tokenizer))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_ONNX_MAX_TOKENS)
        _release_freed_memory()

    def passages(self, texts: Sequence[str]) -> Vectors:
        # One at a time, because a batch is padded to its longest text and takes far more memory in no less time.
        return numpy.stack([self.query(text) for text in texts])

    def query(self, text: str) -> Vectors:
        encoded = self._tokenizer.encode(text)
        known = {"input_ids": encoded.ids, "attention_mask": encoded.attention_mask, "token_type_ids": encoded.type_ids}
        tokens = self._session.run(None, {name: numpy.array([known[name]], numpy.int64) for name in self._inputs})[0]
        mean: Vectors = tokens[0].mean(axis=0)
        return (mean / numpy.linalg.norm(mean)).astype(numpy.float32)

    def token_count(self, word: str) -> int:
        return len(self._tokenizer.encode(word, add_special_tokens=False).ids)


class TransformersEmbedder:
    """Runs any model that sentence-transformers can load, and calibrates its vectors."""

    def __init__(self, folder: Path) -> None:
        self._model = _load("SentenceTransformer", folder)
        self._prompts = dict(zip(("query", "document"), _prompts(self._model.prompts, folder.name), strict=True))
        self._lock = threading.Lock()  # Each call reconfigures the tokenizer.
        self._waiting: list[tuple[Sequence[str], Future[Vectors]]] = []

    def passages(self, texts: Sequence[str]) -> Vectors:
        """Return a row for each text.

        Requests that arrive from other threads while the model is busy run as one batch.
        """
        result: Future[Vectors] = Future()
        self._waiting.append((texts, result))
        with self._lock:
            if not result.done():
                self._run_batch([self._waiting.pop(0) for _ in range(len(self._waiting))])
        return result.result()

    def query(self, text: str) -> Vectors:
        with self._lock:
            return _subtract(self._shared_by_queries, self._encode([text], "query")[0])

    def token_count(self, word: str) -> int:
        with self._lock:
            tokenizer = self._model.tokenizer
            if hasattr(tokenizer, "tokenize"):
                return len(tokenizer.tokenize(word))
            return len(tokenizer.encode(word, add_special_tokens=False))  # Static models have a bare tokenizer.

    def _run_batch(self, requests: list[tuple[Sequence[str], Future[Vectors]]]) -> None:
        try:
            rows = self._encode([text for texts, _ in requests for text in texts], "document")
            rows = _subtract(self._shared_by_passages, rows)
        except BaseException as error:  # Every caller raises it, so that none is left waiting.
            for _, result in requests:
                result.set_exception(error)
            return
        for texts, result in requests:
            result.set_result(rows[: len(texts)])
            rows = rows[len(texts) :]

    @cached_property
    def _shared_by_queries(self) -> Vectors:
        return _shared_component(self._encode(_UNRELATED_TEXTS, "query"))

    @cached_property
    def _shared_by_passages(self) -> Vectors:
        if self._prompts["query"] == self._prompts["document"]:
            return self._shared_by_queries
        return _shared_component(self._encode(_UNRELATED_TEXTS, "document"))

    def _encode(self, texts: Sequence[str], task: str) -> Vectors:
        encode = self._model.encode_query if task == "query" else self._model.encode_document
        rows = encode(list(texts), prompt=self._prompts[task], normalize_embeddings=True, **_run_options(self._model))
        return numpy.asarray(rows, numpy.float32)


class CrossEncoder:
    """Runs a model that scores a query and a text by reading them together."""

    def __init__(self, folder: Path) -> None:
        self._model = _load("CrossEncoder", folder)
        self._lock = threading.Lock()
        if self._model.num_labels != 1 or not _is_trained_to_rank(folder):
            raise ValueError("it is not a cross-encoder that ranks")

    def scores(self, query: str, texts: Sequence[str]) -> list[float]:
        """Return the log-odds that each text answers the query."""
        pairs = [(query, text) for text in texts]
        with self._lock:
            odds = self._model.predict(pairs, activation_fn=lambda raw: raw, **_run_options(self._model))
        return list(map(float, odds))


def _release_freed_memory() -> None:
    """Give back the memory that loading a model freed, which glibc would keep for as long as the server runs."""
    if sys.platform == "linux":
        with suppress(AttributeError, OSError):  # Other C libraries have no such function.
            ctypes.CDLL(None).malloc_trim(0)


def _shared_component(unrelated: Vectors) -> Vectors:
    """Return the component to subtract from all of a model's vectors, given its vectors of `_UNRELATED_TEXTS`."""
    mean, count = unrelated.mean(axis=0), len(unrelated)
    mean_cosine = (count * float(mean @ mean) - 1) / (count - 1)
    share = (mean_cosine - _NO_CORRECTION_COSINE) / (_FULL_CORRECTION_COSINE - _NO_CORRECTION_COSINE)
    component: Vectors = mean * min(max(share, 0), 1)
    return component


def _subtract(component: Vectors, vectors: Vectors) -> Vectors:
    """Subtract a component from vectors, and scale them back to length 1."""
    rest = vectors - component
    unit: Vectors = rest / numpy.linalg.norm(rest, axis=-1, keepdims=True)
    return unit


def _load(class_name: str, folder: Path) -> Any:
    """Load a model with one of the classes of sentence-transformers, on a GPU if there is one."""
    model = getattr(_library(), class_name)(str(folder), local_files_only=True, trust_remote_code=False)
    if _TRANSFORMERS_MAX_TOKENS < (model.max_seq_length or 0) < float("inf"):
        model.max_seq_length = _TRANSFORMERS_MAX_TOKENS
    return model


def _is_trained_to_rank(folder: Path) -> bool:
    """Return whether a model has a scoring layer. The library would give an embedding model a random one."""
    configs = "".join(path.read_text("utf-8") for path in folder.glob("config*.json"))
    return bool(re.search(r'(ForSequenceClassification|ForCausalLM|"CrossEncoder)"', configs))


def _run_options(model: Any) -> dict[str, Any]:
    return {"batch_size": _CPU_BATCH if model.device.type == "cpu" else _GPU_BATCH, "show_progress_bar": False}


def _prompts(declared: dict[str, str], name: str) -> tuple[str, str]:
    """Return a model's prompts for queries and for passages."""
    query = declared.get("query") or ""
    passage = declared.get("document") or declared.get("passage") or declared.get("corpus") or ""
    known = (prompts for family, prompts in _UNDECLARED_PROMPTS.items() if re.search(family, name, re.IGNORECASE))
    return (query, passage) if query or passage else next(known, ("", ""))


@cache
def _library() -> Any:
    """Import sentence-transformers and silence it, since its output would corrupt the MCP stream or the app."""
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")  # Otherwise it warns whenever git is started.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # Otherwise idle threads spin, and slow a busy machine.
    warnings.filterwarnings("ignore", module="|".join([*_LIBRARIES, re.escape(__name__)]))
    import sentence_transformers
    import transformers
    from tqdm import tqdm

    tqdm.set_lock(threading.RLock())  # The default lock needs a helper process, which cannot start inside the app.
    transformers.logging.disable_progress_bar()
    for name in _LIBRARIES:
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    return sentence_transformers
