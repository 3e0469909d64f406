"""A PostgreSQL URL, read as libpq reads it. No message repeats a value, since a password may have slipped."""

import getpass
import os
import re
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from contextui.errors import BadInput

FORM = "postgresql://USER:PASSWORD@HOST:PORT/DATABASE?project=NAME"
_VARIABLES = {
    "host": "PGHOST",
    "hostaddr": "PGHOSTADDR",
    "port": "PGPORT",
    "user": "PGUSER",
    "password": "PGPASSWORD",
    "dbname": "PGDATABASE",
    "options": "PGOPTIONS",
    "application_name": "PGAPPNAME",
    "channel_binding": "PGCHANNELBINDING",
    "sslmode": "PGSSLMODE",
    "sslrootcert": "PGSSLROOTCERT",
    "sslcert": "PGSSLCERT",
    "sslkey": "PGSSLKEY",
}
_CHOICES = {
    "sslmode": ("disable", "allow", "prefer", "require", "verify-ca", "verify-full"),
    "channel_binding": ("disable", "prefer", "require"),
    "ssl": ("true",),
    # These are accepted with the values that describe what contextui does in any case.
    "client_encoding": ("utf8", "utf-8", "UTF8", "UTF-8", "auto"),
    "gssencmode": ("disable", "prefer"),
    "keepalives": ("1",),
    "sslnegotiation": ("postgres",),
    "sslsni": ("1",),
    "target_session_attrs": ("any",),
}
_OPTIONS = {"project", "connect_timeout", "timeout", "fallback_application_name", "sslpassword", *_VARIABLES, *_CHOICES}
_MALFORMED = f"That is no PostgreSQL URL. Write {FORM}, and any / ? # @ & [ or ] in the password as %2F, %3F and so on."
_SEVERAL_HOSTS = "contextui does not support a list of hosts. Name one host, in the URL or in PGHOST."


@dataclass(frozen=True)
class Target:
    host: str
    """A folder, for a Unix socket."""
    dialled: str
    """What the socket connects to: `hostaddr` if given, and otherwise the host."""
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

    @property
    def address(self) -> str:
        """Where the data goes, without credentials."""
        return f"postgresql://{quote(self.dialled, safe='')}:{self.port}/{quote(self.database, safe='')}"

    def ways(self) -> list[ssl.SSLContext | bool]:
        """What to try, in turn: a TLS context, or False for plain text."""
        if self.sslmode == "disable" or self.dialled.startswith("/"):
            return [False]
        if self.options.get("channel_binding") == "require":
            return [self._tls()]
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
                key = self._file("sslkey", "postgresql.key")
                context.load_cert_chain(certificate, key, password=self.options.get("sslpassword", ""))
        except (OSError, ValueError) as error:
            raise BadInput(f"Cannot use the URL's sslrootcert, sslcert or sslkey: {error}. Check the files.") from None
        return context

    def _file(self, option: str, usual_name: str) -> str | None:
        if given := self.options.get(option):
            return str(Path(given).expanduser())
        folder = Path(os.environ.get("APPDATA", ""), "postgresql") if os.name == "nt" else Path.home() / ".postgresql"
        return str(folder / usual_name) if (folder / usual_name).is_file() else None


def parse(url: str, environment: Mapping[str, str] = os.environ) -> Target:
    """Options override the URL's other parts, which override the PG* variables of `environment`."""
    given = _given(url)
    if "host" not in given and environment.get("PGSERVICE"):
        raise BadInput("PGSERVICE is set, but contextui does not read service files. Name the host in the URL.")
    options = {name: value for name, variable in _VARIABLES.items() if (value := environment.get(variable))} | given
    for name, choices in _CHOICES.items():
        if name in options and options[name] not in choices:
            raise BadInput(f"{_described(name)} must be {' or '.join(choices)}, or be left out.")
    is_public = options.get("sslrootcert") == "system"
    sslmode = options.get("sslmode", "verify-full" if is_public else "prefer")
    if is_public and sslmode != "verify-full":
        raise BadInput("Anyone can get a public certificate, so sslrootcert=system needs sslmode=verify-full.")
    host = options.get("host") or options.get("hostaddr") or "localhost"
    if "," in host:
        raise BadInput(_SEVERAL_HOSTS)
    user = options.get("user") or getpass.getuser()
    return Target(
        host=host,
        dialled=options.get("hostaddr") or host,
        port=_number(options, "port", 5432),
        user=user,
        database=options.get("dbname") or user,
        sslmode=sslmode,
        connect_timeout=_number(options, "connect_timeout", 5),
        timeout=_number(options, "timeout", 30),
        options=options,
    )


def _given(url: str) -> dict[str, str]:
    """What the URL itself says, by libpq's names."""
    try:
        parts = urlsplit(url)
        if "," in parts.netloc.rpartition("@")[2]:
            raise BadInput(_SEVERAL_HOSTS)
        port = "" if parts.port is None else str(parts.port)
    except ValueError:
        raise BadInput(_MALFORMED) from None
    if parts.scheme not in ("postgresql", "postgres") or parts.fragment or "@" in parts.path or "\0" in unquote(url):
        raise BadInput(_MALFORMED)
    named = {"host": parts.hostname, "port": port, "user": parts.username, "password": parts.password}
    given = {name: unquote(value) for name, value in (named | {"dbname": parts.path[1:]}).items() if value}
    previous = ""
    for pair in filter(None, parts.query.split("&")):
        name, _, value = pair.partition("=")
        if name not in _OPTIONS:
            # An unescaped ? or & in a password makes the rest of it look like an option.
            if not re.fullmatch(r"\w+=[^@]*", pair):
                raise BadInput(_MALFORMED)
            option = "that follows the password" if previous.endswith("password") else name
            raise BadInput(f"contextui does not support the option {option}. Remove it from the URL.")
        given[name] = unquote(value)  # A plus is no space to libpq.
        previous = name
    if "ssl" in given:  # JDBC's spelling, which libpq also reads.
        given.setdefault("sslmode", "require")
    return given


def _number(options: dict[str, str], name: str, default: int) -> int:
    text = options.get(name, str(default))
    if not re.fullmatch("[0-9]{1,5}", text) or not 0 < int(text) < 2**16:
        raise BadInput(f"{_described(name)} must be a whole number from 1 to 65535.")
    return int(text)


def _described(name: str) -> str:
    return f"The URL's {name} (or {_VARIABLES[name]})" if name in _VARIABLES else f"The URL's {name}"
