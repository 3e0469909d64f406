"""A scripted model, served over HTTP.

Each reply depends only on the request: the newest scripted prompt in it selects the script, and the tool results in it
show how far that script has got. Subagents, titles and retries therefore cannot take each other's replies.
"""

import itertools
import json
import socket
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.clients.wire import FORMATS, Format, Json, Reply, text_of

SUMMARY = "The refund form is finished, and its translations are next."
DONE = "That is done."
_MAX_DELAYS = 60


@dataclass(frozen=True)
class Request:
    format: Format
    body: Json = field(repr=False)

    @property
    def text(self) -> str:
        return text_of(self.body)

    @property
    def results(self) -> dict[str, str]:
        return self.format.results(self.body)

    def offers(self, tool: str) -> bool:
        return tool in text_of(self.format.tools(self.body))


@dataclass
class Turn:
    """A prompt, the tool calls that the model answers it with, and the requests that the client has made for it."""

    prompt: str
    steps: dict[str, Reply]
    """The replies in order, by a name that is also the id of the call."""
    delay: Reply
    """A harmless call, which passes the time until a tool is offered."""
    requests: list[Request] = field(default_factory=list)

    @property
    def first(self) -> Request:
        return self.requests[0]

    def after(self, step: str) -> Request:
        """Return the first request that has the result of a step."""
        found = [request for request in self.requests if step in request.results]
        assert found, f"The client sent no result for the step “{step}”."
        return found[0]

    def result(self, step: str) -> str:
        return self.after(step).results[step]


class Model:
    """Serves the scripts on a listening socket, and writes each request into `log` for debugging."""

    def __init__(self, listener: socket.socket, log: Path) -> None:
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.summary = SUMMARY
        """What it answers when a client compacts a conversation."""
        self.requests: list[Request] = []
        """Every request so far, except those for titles and summaries."""
        self._turns: list[Turn] = []
        self._numbers = itertools.count(1)
        self._log = log
        log.mkdir()
        self._server = ThreadingHTTPServer(listener.getsockname(), _Handler, bind_and_activate=False)
        self._server.socket.close()
        self._server.socket, self._server.model = listener, self
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def expect(self, turn: Turn) -> Turn:
        self._turns.insert(0, turn)
        return turn

    def answer(self, request: Request) -> list[Json]:
        number = next(self._numbers)
        (self._log / f"{number:03}.json").write_text(json.dumps(request.body, indent=1))
        call, reply = self._choose(request)
        if reply.before:
            reply.before()
        return request.format.events(reply, call or f"call_{number}")

    def _choose(self, request: Request) -> tuple[str | None, Reply]:
        format, prompts = request.format, request.format.prompts(request.body)
        if prompts and format.summary_request in prompts[-1]:
            return None, Reply(format.summary_form.format(self.summary))
        if not format.tools(request.body):
            return None, Reply("A title")
        self.requests.append(request)
        turn = next((turn for text in reversed(prompts) for turn in self._turns if turn.prompt in text), None)
        if not turn:
            return None, Reply(DONE)
        turn.requests.append(request)
        if self.summary in request.text and self.summary not in turn.first.text:
            return None, Reply(DONE)  # The compaction may have dropped the results, and no step should run twice.
        for name, reply in turn.steps.items():
            if name not in request.results:
                is_early = not request.offers(reply.needs) and len(turn.requests) < _MAX_DELAYS
                return (None, turn.delay) if is_early else (name, reply)
        return None, Reply(DONE)

    def close(self) -> None:
        self._server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        format = next((format for format in FORMATS if format.path in self.path), None)
        if "countTokens" in self.path or "count_tokens" in self.path:
            self._send("application/json", json.dumps(dict.fromkeys(("totalTokens", "input_tokens"), len(body) // 4)))
        elif not format:
            self.send_error(404)
        else:
            events = self.server.model.answer(Request(format, json.loads(body)))
            if self.path.endswith(":generateContent"):
                self._send("application/json", json.dumps(events[0]))
            else:
                self._send("text/event-stream", "".join(map(_server_sent, events)))

    def _send(self, content_type: str, text: str) -> None:
        self.send_response(200)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_: object) -> None:
        pass


def _server_sent(event: Json) -> str:
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"
