"""The checks that every request passes: its origin, key, rate and size. Failures are answered as JSON."""

import asyncio
import json
import math
import re
import time
from pathlib import Path

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from contextui.actions import keys
from contextui.server.api_clients import MEGABYTE, REQUEST_BYTES, HttpError, Unavailable, public_error

_STATUSES = {"bad_input": 400, "not_found": 404, "ambiguous": 409, "conflict": 409}
_BODY_SECONDS = 120
_NOT_FROM_DNS = re.compile(r"(localhost|[0-9.]+|\[[0-9a-f:.]+\])(:[0-9]+)?")


class AccessMiddleware:
    """Checks each request, and puts the caller's `Key` in the scope as `auth`."""

    def __init__(self, app: ASGIApp, home: Path, rate: int) -> None:
        self._app, self._home, self._rate = app, home, RateLimiter(rate)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        has_answered = False

        async def answer(message: Message) -> None:
            nonlocal has_answered
            has_answered = True
            await send(message)

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        try:
            _refuse_foreign_origin(Headers(scope=scope))
            self._rate.spend(self._authenticate(scope).digest)
            unread = [{"type": "http.request", "body": await _body(Request(scope, receive))}]
            self._authenticate(scope)  # A slow body must not outlast a revocation.
            await self._app(scope, replay, answer)
        except ClientDisconnect:
            pass
        except Exception as error:
            response = _failure(error)
            if not has_answered:
                await response(scope, receive, send)

    def _authenticate(self, scope: Scope) -> keys.Key:
        scheme, _, secret = Headers(scope=scope).get("authorization", "").partition(" ")
        if not (key := keys.recognise(self._home, secret.strip()) if scheme.lower() == "bearer" else None):
            self._rate.spend("no key")
            cause = (
                "That key is wrong, or was revoked" if secret else "This needs a key, as `Authorization: Bearer KEY`"
            )
            answer = {"WWW-Authenticate": "Bearer"}
            if challenge := Headers(scope=scope).get(keys.CHALLENGE_HEADER):
                answer[keys.PROOF_HEADER] = keys.prove(self._home, challenge)
            raise HttpError(401, f"{cause}. `contextui keygen create` on the server makes one.", answer)
        if (named := re.match(r"/projects/([^/]*)", scope["path"])) and named[1] != key.project:
            raise HttpError(403, f"That key is for another project, at /projects/{key.project}. Check the URL.")
        scope["auth"] = key
        return key


def json_response(value: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    content = json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
    return Response(content, status, {"Cache-Control": "no-store", **(headers or {})}, "application/json")


def _refuse_foreign_origin(headers: Headers) -> None:
    """Refuse requests from other sites' web pages.

    A host name counts as our own only with TLS, since DNS rebinding can point any name at this server.
    """
    host = headers.get("host", "").lower()
    schemes = ("http", "https") if _NOT_FROM_DNS.fullmatch(host) else ("https",)
    own = [f"{scheme}://{host}" for scheme in schemes]
    if any(origin.lower() not in own for origin in headers.getlist("origin")):
        raise HttpError(403, "This server answers no web page of another origin. Leave out the Origin header.")


def _failure(cause: Exception) -> Response:
    error = public_error(cause)
    content = {"error": {"code": error.code, "message": re.sub(rf"{keys.PREFIX}\w*", "***", str(error))}}
    if isinstance(error, HttpError):
        return json_response(content, error.status, error.headers)
    return json_response(content, 503 if isinstance(error, Unavailable) else _STATUSES.get(error.code, 500))


async def _body(request: Request) -> bytes:
    too_large = HttpError(413, f"A request holds at most {REQUEST_BYTES // MEGABYTE} MB. Send less at a time.")
    if int(request.headers.get("content-length", 0)) > REQUEST_BYTES:
        raise too_large
    content = bytearray()
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            async for part in request.stream():
                content += part
                if len(content) > REQUEST_BYTES:
                    raise too_large
    except TimeoutError:
        raise HttpError(408, f"The request took over {_BODY_SECONDS} s to arrive. Try again.") from None
    return bytes(content)


class RateLimiter:
    """A token bucket for each caller. It holds a minute's worth of requests, and refills evenly."""

    def __init__(self, per_minute: int) -> None:
        self._per_minute = per_minute
        self._left: dict[str, tuple[float, float]] = {}

    def spend(self, caller: str) -> None:
        now, per_second = time.monotonic(), self._per_minute / 60
        left, then = self._left.get(caller, (self._per_minute, now))
        left = min(left + (now - then) * per_second, self._per_minute)
        if left < 1:
            wait = math.ceil((1 - left) / per_second)
            message = f"That is over the limit of {self._per_minute:,} requests a minute. Try again in {wait} s."
            raise HttpError(429, message, {"Retry-After": str(wait)})
        self._left[caller] = (left - 1, now)
