from functools import partial
from pathlib import Path

import pytest

from tests.transcripts import writers
from tests.transcripts.reader import Reader


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "shop"


@pytest.fixture
def start(folder, home):
    """Starts a conversation with the client that it is given."""
    return partial(writers.start, home=Path.home(), folder=folder)


@pytest.fixture
def reader(folder):
    return Reader(folder)
