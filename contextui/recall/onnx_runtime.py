"""The default runtime: a sentence model exported to ONNX, which starts in a fraction of PyTorch's time and memory."""

import ctypes
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy
import onnxruntime
from tokenizers import Tokenizer

from contextui.recall.embedder import Vectors

_MOST_TOKENS = 256


class OnnxEmbedder:
    def __init__(self, weights: Path, tokenizer: Path) -> None:
        # For builds that ignore ORT_DISABLE_TELEMETRY, and programs that loaded the runtime before contextui.
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        # The arena is for working memory alone. It keeps 10 MB, where glibc would keep 28 in fragments.
        options.add_session_config_entry("session.use_device_allocator_for_initializers", "1")
        options.enable_mem_pattern = False  # It would keep a plan for each length of text.
        options.intra_op_num_threads = 1  # Callers run several texts at once, or have other work for the cores.
        self._session = onnxruntime.InferenceSession(str(weights), options, providers=["CPUExecutionProvider"])
        self._inputs = [given.name for given in self._session.get_inputs()]
        self._tokenizer = Tokenizer.from_file(str(tokenizer))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MOST_TOKENS)
        _return_freed_memory()

    def passages(self, texts: Sequence[str]) -> Vectors:
        """One at a time: a batch is padded to its longest, which takes far more memory and no less time."""
        return numpy.stack([self.query(text) for text in texts])

    def query(self, text: str) -> Vectors:
        encoded = self._tokenizer.encode(text)
        known = {"input_ids": encoded.ids, "attention_mask": encoded.attention_mask, "token_type_ids": encoded.type_ids}
        tokens = self._session.run(None, {name: numpy.array([known[name]], numpy.int64) for name in self._inputs})[0]
        mean: Vectors = tokens[0].mean(axis=0)
        return (mean / numpy.linalg.norm(mean)).astype(numpy.float32)

    def piece_count(self, word: str) -> int:
        return len(self._tokenizer.encode(word, add_special_tokens=False).ids)


def _return_freed_memory() -> None:
    """Loading frees more than the model's size, which glibc would keep for as long as the server runs."""
    if sys.platform == "linux":
        with suppress(AttributeError, OSError):
            ctypes.CDLL(None).malloc_trim(0)
