"""Asking an OpenAI-compatible server about one note."""

import json
import math
import os
import re
import time
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz
from http.client import HTTPException, HTTPResponse
from typing import Any
from urllib import request
from urllib.parse import urlsplit

from contextui.clock import SECOND, parse_duration
from contextui.core import summaries
from contextui.errors import ContextuiError
from contextui.recall import replies
from contextui.settings import Settings
from contextui.text import shorten

KEY_VARIABLE = "CONTEXTUI_SUMMARIES_KEY"
_MOST_BYTES, _MOST_TOKENS = 256_000, 300
_NOT_THIS_REQUEST = (400, 413, 422)
_BUSY = (408, 429, *range(500, 600))
_LONGEST_WAIT_SECONDS = 24 * 60 * 60
_CHECK_URL = "Check summaries.url, which usually ends in /v1"


class EndpointFailed(ContextuiError):
    """No note would fare better just now."""


class Busy(EndpointFailed):
    """The server said in `Retry-After` how many seconds to wait."""

    def __init__(self, url: str, seconds: float) -> None:
        super().__init__(f"The endpoint at {urlsplit(url).netloc} is busy. Try again in {math.ceil(seconds):,} s.")
        self.seconds = seconds


class Unusable(ContextuiError):
    """Nothing came of this note, though something may of the next."""


@dataclass
class Endpoint:
    url: str
    model: str
    timeout: float
    key: str = field(repr=False)
    _is_plain: bool = field(default=False, compare=False)
    """Whether it has turned down the optional parameters, which not every server knows."""

    @classmethod
    def chosen(cls, settings: Settings) -> "Endpoint | None":
        if (model := summaries.configured_model(settings)) is None:
            return None
        base = urlsplit(settings["summaries.url"].strip())
        path = base.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
        url = base._replace(path=f"{path}/chat/completions", fragment="").geturl()
        timeout = parse_duration(settings["summaries.timeout"]) / SECOND
        return cls(url, model, timeout, os.environ.get(KEY_VARIABLE, "").strip())

    def summarise(self, text: str) -> summaries.Reply:
        messages = [{"role": "system", "content": replies.INSTRUCTIONS}, {"role": "user", "content": text}]
        plain = {"model": self.model, "messages": messages}
        shape = {"type": "json_schema", "json_schema": {"name": "note", "strict": True, "schema": replies.SCHEMA}}
        options = {"temperature": 0, "max_tokens": _MOST_TOKENS, "response_format": shape}
        status, body = self._post(plain if self._is_plain else plain | options)
        if _is_cut_off(body) or (status in _NOT_THIS_REQUEST and not self._is_plain):
            status, body = self._post(plain)
            self._is_plain = status == 200 and not _is_cut_off(body)
        if status != 200:
            raise self._refusal(status, body)
        if not isinstance(message := _part(body, "choices", 0, "message"), dict):
            raise self._failed(f"did not answer with a chat completion. {_CHECK_URL}")
        content = message.get("content")
        if reply := isinstance(content, str) and replies.parse(content, self.key):
            return reply
        if _is_cut_off(body):
            raise Unusable("The reply was cut off twice at the token limit. Raise the server's limit or context size.")
        raise Unusable("The reply was not JSON with a summary in it. A larger model may do better.")

    def _post(self, payload: dict[str, Any]) -> tuple[int, Any]:
        if not (self.key.isascii() and self.key.isprintable()):
            raise EndpointFailed(f"{KEY_VARIABLE} holds characters that no key has. Set it again.")
        headers = {"Content-Type": "application/json", "User-Agent": "contextui"}
        headers |= {"Authorization": f"Bearer {self.key}"} if self.key else {}
        deadline = time.monotonic() + self.timeout
        try:
            asking = request.Request(self.url, json.dumps(payload).encode(), headers)
            with self._opener().open(asking, timeout=self.timeout) as response:
                if response.status in _BUSY and (wait := _seconds(response.headers.get("Retry-After", ""))) is not None:
                    raise Busy(self.url, min(wait, _LONGEST_WAIT_SECONDS))
                return response.status, _json(response, deadline)
        except (OSError, HTTPException, ValueError) as error:
            cause = getattr(error, "reason", error)
            if isinstance(cause, TimeoutError):
                raise self._failed(f"did not answer in {self.timeout:g} s. Raise summaries.timeout") from None
            reason = self._safe(str(getattr(cause, "strerror", None) or cause))
            raise self._failed(f"cannot be reached ({reason}). Start the server, or mend summaries.url") from None

    def _opener(self) -> request.OpenerDirector:
        """It follows no redirect, which would take the note and the key to a host that the user did not name."""
        opener = request.OpenerDirector()
        opener.add_handler(request.HTTPHandler())
        if self.url.startswith("https"):
            opener.add_handler(request.HTTPSHandler())
        if urlsplit(self.url).hostname not in ("localhost", "127.0.0.1", "::1"):
            opener.add_handler(request.ProxyHandler())
        return opener

    def _refusal(self, status: int, body: Any) -> ContextuiError:
        if status in (401, 403):  # These replies tend to quote part of the key.
            return self._failed(f"refused access ({status}). Put a valid key in {KEY_VARIABLE}")
        told = _part(body, "error", "message") or _part(body, "error")
        answer = f"{status}: {self._safe(told)}" if isinstance(told, str) else str(status)
        if status in _NOT_THIS_REQUEST:
            return Unusable(f"The server turned the request down ({answer}). Check summaries.model.")
        way_out = "Try again later" if status == 429 or status >= 500 else f"{_CHECK_URL}, and summaries.model"
        return self._failed(f"answered {answer}. {way_out}")

    def _failed(self, what: str) -> EndpointFailed:
        return EndpointFailed(f"The endpoint at {urlsplit(self.url).netloc} {what}.")

    def _safe(self, text: str) -> str:
        return shorten(replies.cleaned(text, self.key), 160).rstrip(".")


def _json(response: HTTPResponse, deadline: float) -> Any:
    """None if it is not JSON, or too long. The socket's own time-out would let a trickle go on for ever."""
    data = b""
    while chunk := response.read1(_MOST_BYTES):
        data += chunk
        if time.monotonic() > deadline:
            raise TimeoutError
        if len(data) > _MOST_BYTES:
            return None
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        return None


def _seconds(retry_after: str) -> float | None:
    """The header is a number of seconds or a date. None if it is neither."""
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", retry_after.strip()):
        return float(retry_after)
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(retry_after):
            return max(mktime_tz(date) - time.time(), 0)
    return None


def _is_cut_off(body: Any) -> bool:
    """A reasoning model can spend the allowed tokens before its answer ends, or even begins."""
    return bool(_part(body, "choices", 0, "finish_reason") == "length")


def _part(value: Any, *path: str | int) -> Any:
    try:
        for step in path:
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value
