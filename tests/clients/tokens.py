"""Measures what contextui adds to a request in each client, apart from the briefing. `make client-tokens` runs it."""

import json
import re

from contextui.model.vocabulary import BYTES_PER_TOKEN
from tests.clients.agents import AGENTS, Agent
from tests.clients.model import Request
from tests.clients.workstation import workstation

_BRIEFING = r"# Memory of shop.*?gives any \[id\] in full\."
_PROMPT = "Hello."


def _size(request: Request) -> int:
    """Return the bytes of a request as compact JSON, without its briefing."""
    text = json.dumps(request.body, ensure_ascii=False, separators=(",", ":"))
    return len(re.sub(_BRIEFING, "", text).encode())


def added_bytes(client: type[Agent]) -> int:
    with workstation() as station:
        station.remember()
        agent = client(station)
        agent.trust()  # Trust changes the request too.
        without = agent.ask(_PROMPT).first
        agent.connect()
        attempts = (agent.ask(_PROMPT).first for _ in range(5))
        connected = next(request for request in attempts if request.offers(agent.tool_prefix))
        assert re.search(_BRIEFING, connected.text, re.DOTALL), "The briefing was not recognised."
        return _size(connected) - _size(without)


if __name__ == "__main__":
    for client in AGENTS:
        added = added_bytes(client)
        print(f"{client.name:<12}{added:>7,} bytes{added // BYTES_PER_TOKEN:>7,} tokens", flush=True)
