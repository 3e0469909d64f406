import json

import pytest

from contextui.actions import transfer
from contextui.transfer.sources import open_source


@pytest.fixture
def write(tmp_path):
    """Writes bytes, or rows as JSON Lines, and returns the file's path."""

    def make(*content):
        path = tmp_path / "input.jsonl"
        lines = (row if isinstance(row, bytes) else json.dumps(row).encode() + b"\n" for row in content)
        path.write_bytes(b"".join(lines))
        return path

    return make


@pytest.fixture
def source(write):
    """Like `write`, but returns the opened source."""
    return lambda *content: open_source(str(write(*content)))


@pytest.fixture
def run_import(memory, write):
    """Imports beads rows."""
    return lambda *rows, into=memory, **options: transfer.import_data(into.space, "beads", write(*rows), **options)
