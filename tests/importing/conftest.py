import json

import pytest

from contextui.transfer import importer
from contextui.transfer.sources import open_source


@pytest.fixture
def source(tmp_path):
    """Makes a source of bytes, or of rows as JSON Lines."""

    def make(*content):
        path = tmp_path / "input.jsonl"
        lines = (row if isinstance(row, bytes) else json.dumps(row).encode() + b"\n" for row in content)
        path.write_bytes(b"".join(lines))
        return open_source(str(path))

    return make


@pytest.fixture
def bring(space, source):
    """Imports beads rows."""
    return lambda *rows, into=space, **options: importer.run(into, "beads", source(*rows), **options)
