"""Any other model, through the extra sentence-transformers."""

from pathlib import Path

from contextui.recall.meaning.embedder import Embedder
from contextui.recall.meaning.models import ModelUnavailable


def embedder(folder: Path) -> Embedder:
    raise _missing()


def files(name: str) -> list[str]:
    raise _missing()


def _missing() -> ModelUnavailable:
    return ModelUnavailable("Only the default model and ONNX folders can be used. Mend the setting search.model.")
