"""Listening on a port until told to stop."""

import gc
import logging
import socket
from collections.abc import Callable
from contextlib import suppress

import uvicorn
from starlette.applications import Starlette

from contextui.errors import BadInput, ContextuiError

_GRACE_SECONDS = 5


def serve(
    app: Starlette, host: str, port: int, certificate: str | None, private_key: str | None, ready: Callable[[str], None]
) -> None:
    """`ready` gets the server's URL, once connections are accepted."""
    # There is no access log, since a careless client may put its key in a URL.
    config = uvicorn.Config(
        app, ws="none", lifespan="on", log_config=None, access_log=False, server_header=False,
        ssl_certfile=certificate, ssl_keyfile=private_key, timeout_graceful_shutdown=_GRACE_SECONDS,
    )  # fmt: skip
    try:
        config.load()
    except OSError as error:
        raise BadInput(f"Cannot use that certificate: {error.strerror}. Give it and its key as PEM files.") from None
    is_v6 = ":" in host
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if is_v6 else socket.AF_INET)
    except (OSError, TypeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise ContextuiError(f"Cannot listen on {host}, port {port}: {cause}. Use another --host or --port.") from None
    # Asyncio leaves Nagle's algorithm on for a socket that it did not make, which delays each reply by 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(message)s")
    # The command line all but turns the collector off, which suits only a short life.
    gc.freeze()
    gc.set_threshold(10_000)
    with listener, suppress(KeyboardInterrupt):
        ready(f"http{'s' * bool(certificate)}://{f'[{host}]' if is_v6 else host}:{listener.getsockname()[1]}")
        uvicorn.Server(config).run([listener])
