"""A remote that is a project on a `contextui serve` server. It also decides claims."""

import json
import os
import re
import secrets
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from ipaddress import ip_address
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qs, unquote, urlsplit

from contextui.core.workspace import Workspace
from contextui.errors import Action, BadInput, NextStep, StoreError
from contextui.store import meta_keys, operations, validation
from contextui.store.database import Store
from contextui.store.operations import Operation, Positions
from contextui.sync import server_keys
from contextui.sync.remotes import Address, Lease, RemoteError, Unreachable
from contextui.text import shorten

if TYPE_CHECKING:
    import httpx2


_PART_BYTES = 1_000_000
"""The size of one part of a push. This is under the request size limits of the server and of most proxies."""
_CONNECT_SECONDS, _ANSWER_SECONDS, _TRANSFER_SECONDS = 5.0, 15.0, 300.0
"""The timeouts for connecting, for a request about claims, and for a request about operations."""
_MAX_RETRIES, _MAX_RETRY_SECONDS = 5, 10
"""How often a rate-limited request is repeated, and the longest wait before each retry."""
_LEASE_TYPES = (str, str | None, str, str, int)
_IN_URL, _SHARED_VARIABLE = "the remote's URL", "CONTEXTUI_KEY"


def resolve(space: Workspace, address: Address) -> tuple[str, ...]:
    """Check a new remote, and return its URL without the key."""
    url = _bare_url(address)
    _warn_if_unencrypted(space, address)
    _ClientKey(space.store, address).reserve()
    return (url,)


def connect(space: Workspace, address: Address) -> "HttpRemote":
    url = _bare_url(address)
    _warn_if_unencrypted(space, address)
    return HttpRemote(address.name, url, _ClientKey(space.store, address))


def _bare_url(address: Address) -> str:
    """Return the URL without credentials or query, or raise `BadInput` if it names no served project."""
    try:
        url = urlsplit(address.url)
        is_valid = bool(url.hostname and url.port != 0 and re.search(r"/projects/[\w-]+/?$", url.path, re.ASCII))
    except ValueError:
        is_valid = False
    if not is_valid or not address.url.isprintable() or " " in address.url:
        raise BadInput("A server's URL is https://HOST/projects/NAME, or with its key, https://KEY@HOST/projects/NAME.")
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path.rstrip('/')}"


def _warn_if_unencrypted(space: Workspace, address: Address) -> None:
    url = urlsplit(address.url)
    if url.scheme == "http" and not is_loopback(url.hostname or ""):
        space.notices.add(f"{address.name} is plain HTTP, so its key and the memory travel unencrypted. Prefer https.")


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class _ClientKey:
    """The access key for a server, from its URL or the environment.

    A key from the environment may be meant for another server, so it is sent only after the server has proved that it
    knows the key.
    """

    def __init__(self, store: Store, address: Address) -> None:
        url = urlsplit(address.url)
        in_url = unquote(url.password or url.username or "") or parse_qs(url.query).get("key", [""])[0]
        variable = "CONTEXTUI_KEY_" + re.sub(r"\W", "_", address.name).upper()
        found = {_IN_URL: in_url} | {name: os.environ.get(name, "") for name in (variable, _SHARED_VARIABLE)}
        self.source = next((source for source, secret in found.items() if secret), _SHARED_VARIABLE)
        self.secret = found[self.source].strip()
        self._store, self._address = store, address
        self._server = f"{url.scheme}://{url.netloc.rpartition('@')[2]}".lower()
        self._owner_key = meta_keys.KEY_OWNER + server_keys.id_of(self.secret)
        self._confirmed_key = f"{meta_keys.KEY_CONFIRMED}{server_keys.id_of(self.secret)} {self._server}"
        self._proof = ""
        self.is_confirmed = self.source == _IN_URL or bool(store.get_meta(self._confirmed_key))
        """Whether the key is known to belong to this server, so that the server need not prove that it knows it."""

    def reserve(self) -> None:
        """Record that the key belongs to this server, unless it is already recorded for another server."""
        if self.secret:
            with self._store.transaction():
                self._store.set_meta(self._owner_key, self._store.get_meta(self._owner_key) or self._server)

    def challenge(self) -> dict[str, str]:
        """Return the headers that ask the server to prove that it knows the key."""
        challenge, self._proof = server_keys.challenge_for(self.secret)
        return {server_keys.CHALLENGE_HEADER: challenge}

    def check(self, headers: Mapping[str, str]) -> None:
        """Raise unless the key may be sent to the server that answered the challenge with these headers."""
        name = self._address.name
        if proofs := headers.get(server_keys.PROOF_HEADER):
            if self._proof not in proofs.split():
                raise RemoteError(
                    f"{name} does not have the key in {self.source}, so it was not sent. It is wrong, or was revoked, "
                    "or is for another server.",
                    NextStep("{} on the server makes one.", Action("keygen.create")),
                )
            return
        # A server with store format 1 gives no proof, so the user must have chosen the key for it.
        is_chosen = self.source != _SHARED_VARIABLE or not self._address.resolved
        if (self._store.get_meta(self._owner_key) or (is_chosen and self._server)) != self._server:
            raise RemoteError(
                f"{name} cannot prove that the key in {self.source} is for it, so it was not sent. Upgrade "
                "contextui there, or remove the remote and add it again as https://KEY@HOST/projects/NAME."
            )

    def confirm(self) -> None:
        """Record that the server accepted the key, so that later requests skip the challenge."""
        if not self.is_confirmed:
            self.is_confirmed = True
            with suppress(StoreError), self._store.transaction(timeout=1, durable=False):
                self._store.set_meta(self._owner_key, self._server)
                self._store.set_meta(self._confirmed_key, "yes")


class HttpRemote:
    """A served project as a `Remote` and an `Arbiter`."""

    def __init__(self, name: str, url: str, key: _ClientKey) -> None:
        self._name, self._url, self._key = name, url, key
        self._client: httpx2.Client | None = None

    def positions(self) -> Positions:
        return self._positions(self._call("GET", "positions", _TRANSFER_SECONDS).get("positions"))

    def fetch(self, known: Positions) -> Iterator[list[Any]]:
        while True:
            page = self._call("POST", "pull", _TRANSFER_SECONDS, json={"known": known})
            reached, batch = self._positions(page.get("reached")), page.get("operations")
            if not isinstance(batch, list) or (page.get("more") and not operations.distance(known, reached)):
                raise self._invalid_answer()
            if batch:
                yield batch
            if not page.get("more"):
                return
            known = reached

    def send(self, operations: list[Operation]) -> int:
        content = json.dumps({"operations": operations}, ensure_ascii=False, separators=(",", ":")).encode()
        whole = {"upload": secrets.token_hex(16), "size": len(content)}
        for offset in range(0, len(content), _PART_BYTES):
            part = content[offset : offset + _PART_BYTES]
            answer = self._call("POST", "push", _TRANSFER_SECONDS, params={**whole, "offset": offset}, content=part)
        if answer.get("complete") is not True:
            raise self._invalid_answer()
        return 0  # The server refuses an operation whose number is taken, so it skips none.

    def claim(self, wanted: Lease) -> Lease:
        return self._lease(self._call("POST", "claims", json=wanted._asdict()))

    def release(self, subject: str, holder: str | None) -> None:
        self._call("POST", "release", json={"subject": subject, "holder": holder})

    def leases(self) -> list[Lease]:
        if not isinstance(found := self._call("GET", "claims").get("items"), list):
            raise self._invalid_answer()
        return [self._lease(one) for one in found]

    def close(self) -> None:
        if self._client:
            self._client.close()
            self._client = None

    def _call(self, method: str, path: str, seconds: float = _ANSWER_SECONDS, **request: Any) -> dict[str, Any]:
        """Send an authenticated request and return its JSON answer."""
        if not re.fullmatch(r"[!-~]+", self._key.secret):
            raise RemoteError(
                f"{self._name} needs a key,",
                NextStep("as {} gave it. Set CONTEXTUI_KEY, or put it in the URL.", Action("keygen.create")),
            )
        if not self._key.is_confirmed:
            response = self._request_with_retries("GET", "positions", seconds, {"headers": self._key.challenge()})
            if response.status_code != 401:
                self._parse(response)
                raise self._invalid_answer()
            self._key.check(response.headers)
        request["headers"] = {"Authorization": f"Bearer {self._key.secret}"}
        answer = self._parse(self._request_with_retries(method, path, seconds, request))
        self._key.confirm()
        return answer

    def _request_with_retries(
        self, method: str, path: str, seconds: float, request: dict[str, Any]
    ) -> "httpx2.Response":
        """Send a request, and repeat it while the server's rate limit asks for a short wait."""
        for retries_left in reversed(range(_MAX_RETRIES + 1)):
            response = self._request(method, path, seconds, request)
            wait = response.headers.get("retry-after", "")
            if (
                response.status_code != 429
                or not retries_left
                or not wait.isdecimal()
                or int(wait) > _MAX_RETRY_SECONDS
            ):
                break
            time.sleep(int(wait))
        return response

    def _parse(self, response: "httpx2.Response") -> dict[str, Any]:
        """Return the JSON object of a successful response, or raise the server's error."""
        if 300 <= response.status_code < 400:
            raise RemoteError(f"{self._url} redirects, and a key is not sent on. Add the remote by its final URL.")
        try:
            answer = response.json()
        except (ValueError, RecursionError):
            answer = None
        if response.is_success:
            if not isinstance(answer, dict):
                raise self._invalid_answer()
            return answer
        match answer:
            case {"error": {"message": str(message)}}:
                explanation = shorten(message.replace(self._key.secret, "***"), 500)
            case _:
                explanation = (
                    f"HTTP status {response.status_code}. Check that {self._url} is a running contextui server."
                )
        if "A newer contextui wrote it" in explanation:
            explanation += " It is the server that needs the upgrade."
        if response.status_code == 401:
            explanation += f" The key is read from {self._key.source}."
        raise (Unreachable if response.status_code in (502, 503, 504) else RemoteError)(
            f"{self._name} answered: {explanation}"
        )

    def _new_client(self) -> "httpx2.Client":
        import httpx2

        # An explicit transport bypasses any proxy that the environment names.
        direct = httpx2.HTTPTransport() if is_loopback(urlsplit(self._url).hostname or "") else None
        try:
            return httpx2.Client(transport=direct, follow_redirects=False)
        except (ImportError, ValueError):
            raise Unreachable(
                f"Cannot reach {self._url} through the proxy in ALL_PROXY, HTTPS_PROXY or HTTP_PROXY. "
                "Use an http:// proxy, or for SOCKS install the package socksio."
            ) from None

    def _request(self, method: str, path: str, seconds: float, request: dict[str, Any]) -> "httpx2.Response":
        import httpx2

        try:
            self._client = self._client or self._new_client()
            timeout = httpx2.Timeout(seconds, connect=_CONNECT_SECONDS)
            return self._client.request(method, f"{self._url}/{path}", timeout=timeout, **request)
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError, UnicodeError) as error:
            cause = "it did not answer in time" if isinstance(error, httpx2.TimeoutException) else str(error)
            cause = cause.replace(self._key.secret, "***").rstrip(".") or "the connection was lost"
            if "certificate" in cause.lower():
                advice = "If it has an authority of its own, name that one's certificate in SSL_CERT_FILE"
                raise RemoteError(f"Cannot trust {self._url}: {cause}. {advice}.") from None
            step = NextStep("check the URL and that {} is running, or try later.", Action("serve"))
            if "WRONG_VERSION" in cause:
                step = NextStep("it does not speak TLS, so try http://.")
            raise Unreachable(f"Cannot reach {self._url}: {cause}. Nothing is lost;", step) from None

    def _positions(self, given: Any) -> Positions:
        if not validation.are_positions(given):
            raise self._invalid_answer()
        return dict(given)

    def _lease(self, given: Any) -> Lease:
        values: list[Any] = [given.get(name) if isinstance(given, dict) else None for name in Lease._fields]
        if not all(map(isinstance, values, _LEASE_TYPES)):
            raise self._invalid_answer()
        return Lease(*values)

    def _invalid_answer(self) -> RemoteError:
        return RemoteError(f"The answer from {self._url} makes no sense. Check that it is a contextui server.")
