"""Watching what Python, in this process and its children, does on the network. Native libraries are not seen."""

import json
import os
from pathlib import Path

import pytest

from tests.privacy.spy import sitecustomize


@pytest.fixture
def network(tmp_path, monkeypatch):
    """A function that returns what was used since its last call: `HOST:PORT`, a name looked up, or `git`."""
    log = tmp_path / "network.log"
    log.touch()
    monkeypatch.setenv("NETWORK_LOG", str(log))
    monkeypatch.setenv("PYTHONPATH", str(Path(sitecustomize.__file__).parent), prepend=os.pathsep)

    def used():
        uses = set(map(json.loads, log.read_text().splitlines()))
        log.write_text("")
        return uses - {"127.0.0.1"}

    return used
