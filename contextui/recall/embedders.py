"""Any other model, and cross-encoders, through the extra sentence-transformers."""

import logging
import os
import re
import threading
import warnings
from collections.abc import Sequence
from concurrent.futures import Future
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy

from contextui.recall import calibration
from contextui.recall.embedder import Vectors

_MOST_TOKENS = 384
"""A passage of prose is about 200 tokens, and one of code up to twice that."""
_GPU_BATCH, _CPU_BATCH = 64, 4
"""A batch is padded to its longest text, which only a GPU does for free."""
_UNDECLARED_PROMPTS = {
    r"\be5-(small|base|large)\b(?!-instruct)": ("query: ", "passage: "),
    r"\bbge-\w+-en\b": ("Represent this sentence for searching relevant passages: ", ""),
}
"""For queries and for passages, by the names of models that were trained with prompts which their files omit."""
_LIBRARIES = ("sentence_transformers", "transformers", "torch", "huggingface_hub", "sklearn")


class TransformersEmbedder:
    def __init__(self, folder: Path) -> None:
        self._model = _opened("SentenceTransformer", folder)
        self._prompts = dict(zip(("query", "document"), _prompts(self._model.prompts, folder.name), strict=True))
        self._lock = threading.Lock()  # A tokenizer is reconfigured by each call.
        self._waiting: list[tuple[Sequence[str], Future[Vectors]]] = []

    def passages(self, texts: Sequence[str]) -> Vectors:
        """What several threads ask for while the model is busy goes through it as one batch."""
        answer: Future[Vectors] = Future()
        self._waiting.append((texts, answer))
        with self._lock:
            if not answer.done():
                self._answer([self._waiting.pop(0) for _ in range(len(self._waiting))])
        return answer.result()

    def query(self, text: str) -> Vectors:
        with self._lock:
            return calibration.without(self._shared_by_queries, self._encoded([text], "query")[0])

    def piece_count(self, word: str) -> int:
        with self._lock:
            tokenizer = self._model.tokenizer
            if hasattr(tokenizer, "tokenize"):
                return len(tokenizer.tokenize(word))
            return len(tokenizer.encode(word, add_special_tokens=False))  # Static models have a bare tokenizer.

    def _answer(self, asked: list[tuple[Sequence[str], Future[Vectors]]]) -> None:
        try:
            rows = self._encoded([text for texts, _ in asked for text in texts], "document")
            rows = calibration.without(self._shared_by_passages, rows)
        except BaseException as error:  # Each caller raises it; none may be left waiting.
            for _, answer in asked:
                answer.set_exception(error)
            return
        for texts, answer in asked:
            answer.set_result(rows[: len(texts)])
            rows = rows[len(texts) :]

    @cached_property
    def _shared_by_queries(self) -> Vectors:
        return calibration.shared_part(self._encoded(calibration.UNRELATED, "query"))

    @cached_property
    def _shared_by_passages(self) -> Vectors:
        if self._prompts["query"] == self._prompts["document"]:
            return self._shared_by_queries
        return calibration.shared_part(self._encoded(calibration.UNRELATED, "document"))

    def _encoded(self, texts: Sequence[str], task: str) -> Vectors:
        encode = self._model.encode_query if task == "query" else self._model.encode_document
        rows = encode(list(texts), prompt=self._prompts[task], normalize_embeddings=True, **_running(self._model))
        return numpy.asarray(rows, numpy.float32)


class CrossEncoder:
    def __init__(self, folder: Path) -> None:
        self._model = _opened("CrossEncoder", folder)
        self._lock = threading.Lock()
        if self._model.num_labels != 1 or not _is_trained_to_rank(folder):
            raise ValueError("it is not a cross-encoder that ranks")

    def scores(self, query: str, texts: Sequence[str]) -> list[float]:
        """The log-odds that each text answers the query."""
        pairs = [(query, text) for text in texts]
        with self._lock:
            return [*map(float, self._model.predict(pairs, activation_fn=lambda raw: raw, **_running(self._model)))]


def _opened(sort: str, folder: Path) -> Any:
    """On a GPU if there is one."""
    model = getattr(_library(), sort)(str(folder), local_files_only=True, trust_remote_code=False)
    if _MOST_TOKENS < (model.max_seq_length or 0) < float("inf"):
        model.max_seq_length = _MOST_TOKENS
    return model


def _is_trained_to_rank(folder: Path) -> bool:
    """Given an embedding model, the library would add a scoring layer of random weights."""
    configs = "".join(path.read_text("utf-8") for path in folder.glob("config*.json"))
    return bool(re.search(r'(ForSequenceClassification|ForCausalLM|"CrossEncoder)"', configs))


def _running(model: Any) -> dict[str, Any]:
    return {"batch_size": _CPU_BATCH if model.device.type == "cpu" else _GPU_BATCH, "show_progress_bar": False}


def _prompts(declared: dict[str, str], name: str) -> tuple[str, str]:
    query = declared.get("query") or ""
    passage = declared.get("document") or declared.get("passage") or declared.get("corpus") or ""
    known = (prompts for family, prompts in _UNDECLARED_PROMPTS.items() if re.search(family, name, re.IGNORECASE))
    return (query, passage) if query or passage else next(known, ("", ""))


@cache
def _library() -> Any:
    """Silenced for good, since stdout is the MCP server's channel and the terminal is the app's."""
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")  # Or it warns whenever git is started.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # Or idle threads hold their cores, and a busy machine crawls.
    warnings.filterwarnings("ignore", module="|".join([*_LIBRARIES, re.escape(__name__)]))
    import sentence_transformers
    import transformers
    from tqdm import tqdm

    tqdm.set_lock(threading.RLock())  # Its own needs a helper process, which cannot start inside the app.
    transformers.logging.disable_progress_bar()
    for name in _LIBRARIES:
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    return sentence_transformers
