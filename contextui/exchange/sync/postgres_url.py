"""A PostgreSQL URL, read as libpq reads it. No message here repeats any of it, since a password may have slipped."""

import getpass
import os
import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from contextui.errors import BadInput

FORM = "postgresql://USER:PASSWORD@HOST:PORT/DATABASE?project=NAME"
_SSL_MODES = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")
_VARIABLES = {name: f"PG{name.upper()}" for name in ("password", "sslmode", "sslrootcert", "sslcert", "sslkey")}
_OPTIONS = ("project", "host", "port", "user", "connect_timeout", "timeout", *_VARIABLES)
_MALFORMED = f"That is no PostgreSQL URL. Write {FORM}, and any / ? # @ [ or ] in the password as %2F, %3F and so on."


@dataclass(frozen=True)
class Target:
    host: str
    """A folder, for a Unix socket."""
    port: int
    user: str
    database: str
    sslmode: str
    connect_timeout: int
    timeout: int
    options: dict[str, str] = field(repr=False)

    @property
    def place(self) -> str:
        return f"PostgreSQL at {self.host}:{self.port}"

    def ways(self) -> list[ssl.SSLContext | bool]:
        """What to try, in turn: a TLS context, or False for plain text."""
        if self.sslmode == "disable" or self.host.startswith("/"):
            return [False]
        if self.sslmode == "allow":
            return [False, self._tls()]
        return [self._tls(), False] if self.sslmode == "prefer" else [self._tls()]

    def _tls(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = self.sslmode == "verify-full"
        root, certificate = self._file("sslrootcert", "root.crt"), self._file("sslcert", "postgresql.crt")
        try:
            if root == "system":
                context.load_default_certs()
            elif root:
                context.load_verify_locations(root)
            elif self.sslmode.startswith("verify"):
                raise BadInput(
                    f"sslmode={self.sslmode} needs the certificate of the server's authority. "
                    "Add sslrootcert=FILE to the URL, or sslrootcert=system for a public authority."
                )
            else:
                context.verify_mode = ssl.CERT_NONE
            if certificate:
                context.load_cert_chain(certificate, self._file("sslkey", "postgresql.key"), password="")
        except (OSError, ValueError) as error:
            raise BadInput(f"Cannot use the URL's sslrootcert, sslcert or sslkey: {error}. Check the files.") from None
        return context

    def _file(self, option: str, usual_name: str) -> str | None:
        if given := self.options.get(option):
            return str(Path(given).expanduser())
        folder = Path(os.environ.get("APPDATA", ""), "postgresql") if os.name == "nt" else Path.home() / ".postgresql"
        return str(folder / usual_name) if (folder / usual_name).is_file() else None


def parse(url: str) -> Target:
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:
        raise BadInput(_MALFORMED) from None
    if parts.scheme not in ("postgresql", "postgres") or parts.fragment or "@" in parts.path or "\0" in unquote(url):
        raise BadInput(_MALFORMED)
    pairs = (pair.partition("=") for pair in parts.query.split("&") if pair)
    given = {name: unquote(value) for name, _, value in pairs}  # A plus is no space to libpq.
    if given.keys() - {*_OPTIONS}:
        raise BadInput(f"That URL has an option that contextui does not know. It takes {', '.join(_OPTIONS)}.")
    inherited = {name: os.environ.get(variable) for name, variable in _VARIABLES.items()}
    before_the_path = {"host": parts.hostname, "user": parts.username, "password": parts.password}
    options = {name: value for name, value in inherited.items() if value}
    options |= {name: unquote(value) for name, value in before_the_path.items() if value} | given
    is_public = options.get("sslrootcert") == "system"
    sslmode = options.get("sslmode", "verify-full" if is_public else "prefer")
    if sslmode not in _SSL_MODES:
        raise BadInput(f"The URL's sslmode must be one of {', '.join(_SSL_MODES)}.")
    if is_public and sslmode != "verify-full":
        raise BadInput("Anyone can get a public certificate, so sslrootcert=system needs sslmode=verify-full.")
    user = options.get("user") or getpass.getuser()
    return Target(
        host=options.get("host") or "localhost",
        port=_number(options, "port", port or 5432),
        user=user,
        database=unquote(parts.path[1:]) or user,
        sslmode=sslmode,
        connect_timeout=_number(options, "connect_timeout", 5),
        timeout=_number(options, "timeout", 30),
        options=options,
    )


def _number(options: dict[str, str], name: str, default: int) -> int:
    text = options.get(name, str(default))
    if not re.fullmatch("[0-9]{1,5}", text) or not 0 < int(text) < 2**16:
        raise BadInput(f"The URL's {name} must be a whole number from 1 to 65535.")
    return int(text)
