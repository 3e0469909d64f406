"""Logging in to PostgreSQL with pg8000, which has no `channel_binding` option of its own."""

import socket
import ssl
from typing import Any

from pg8000 import exceptions, native
from scramp import ScramException

from contextui.sync.postgres_url import Target
from contextui.sync.remote import RemoteError

FAILURES: tuple[type[Exception], ...] = (exceptions.Error, ScramException, OSError, UnicodeError)
_BOUND_LOGIN = (10, 11, 12, 0)
"""The server's requests in a SCRAM login: start, continue, final and OK."""


class Connection(native.Connection):  # type: ignore[misc]
    """A connection that is logged in. With channel binding, the login proves that no one relays the TLS session."""

    def __init__(self, target: Target, connected: socket.socket, tls: ssl.SSLContext | bool) -> None:
        options = target.options
        self._place = target.place
        self._binding = options.get("channel_binding", "prefer")
        self._expected = iter(_BOUND_LOGIN)
        super().__init__(
            target.user,
            password=options.get("password", ""),
            host=target.host,
            database=target.database,
            sock=connected,
            ssl_context=tls,
            application_name=options.get("application_name") or options.get("fallback_application_name", "contextui"),
            startup_params={"options": options["options"]} if options.get("options") else None,
        )
        if self._binding == "require" and next(self._expected, None) is not None:
            self.close()
            raise self._unbound()

    def handle_AUTHENTICATION_REQUEST(self, data: bytes, context: Any) -> None:
        request = int.from_bytes(data[:4])
        if self._binding == "disable":
            self.channel_binding = None
        # Checked before answering, since any other method would give the password or its hash away.
        if self._binding == "require" and request != next(self._expected, None):
            raise self._unbound()
        super().handle_AUTHENTICATION_REQUEST(data, context)
        if self._binding == "require" and not self.auth.mechanism_name.endswith("-PLUS"):
            raise self._unbound()

    def _unbound(self) -> RemoteError:
        return RemoteError(
            f"{self._place} did not log in with channel binding, which channel_binding=require asks for. "
            "It needs TLS and a SCRAM password. Check sslmode in the URL, and the server."
        )
