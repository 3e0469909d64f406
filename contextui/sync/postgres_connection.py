"""Connecting to PostgreSQL: URLs, TLS, login, the schema, transactions and error messages.

URLs are read as libpq reads them. No error about a URL quotes a value from it, which might be part of a password.

No setting, lock or prepared statement outlasts a transaction, so a connection pooler may use any backend for each.
"""

import getpass
import os
import re
import socket
import ssl
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from contextui.errors import BadInput
from contextui.sync.remotes import RemoteError, Unreachable

_URL_FORM = "postgresql://USER:PASSWORD@HOST:PORT/DATABASE?project=NAME"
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
    # These options are accepted only with the values that match contextui's fixed behaviour.
    "client_encoding": ("utf8", "utf-8", "UTF8", "UTF-8", "auto"),
    "gssencmode": ("disable", "prefer"),
    "keepalives": ("1",),
    "sslnegotiation": ("postgres",),
    "sslsni": ("1",),
    "target_session_attrs": ("any",),
}
_OPTIONS = {"project", "connect_timeout", "timeout", "fallback_application_name", "sslpassword", *_VARIABLES, *_CHOICES}
_MALFORMED = (
    f"That is no PostgreSQL URL. Write {_URL_FORM}, and any / ? # @ & [ or ] in the password as %2F, %3F and so on."
)
_SEVERAL_HOSTS = "contextui does not support a list of hosts. Name one host, in the URL or in PGHOST."


@dataclass(frozen=True)
class Target:
    """The server, database and options that a URL and the environment name."""

    host: str
    """The host name, or the folder of a Unix socket."""
    peer: str
    """The address that the socket connects to: `hostaddr` if given, and otherwise `host`."""
    port: int
    user: str
    database: str
    sslmode: str
    connect_timeout: int
    timeout: int
    options: dict[str, str] = field(repr=False)

    @property
    def place(self) -> str:
        """The server's description in error messages."""
        return f"PostgreSQL at {self.host}:{self.port}"

    @property
    def address(self) -> str:
        """The server and database as a URL, without credentials."""
        return f"postgresql://{quote(self.peer, safe='')}:{self.port}/{quote(self.database, safe='')}"

    def tls_attempts(self) -> list[ssl.SSLContext | bool]:
        """Return the ways to connect, in the order to try them: a TLS context, or False for no TLS."""
        if self.sslmode == "disable" or self.peer.startswith("/"):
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
        """Return the path that an option names, or else libpq's default file if it exists."""
        if given := self.options.get(option):
            return str(Path(given).expanduser())
        folder = Path(os.environ.get("APPDATA", ""), "postgresql") if os.name == "nt" else Path.home() / ".postgresql"
        return str(folder / usual_name) if (folder / usual_name).is_file() else None


def parse_url(url: str, environment: Mapping[str, str] = os.environ) -> Target:
    """Parse a URL. Its query options override its other parts, which override the PG* variables."""
    given = _url_options(url)
    if "host" not in given and environment.get("PGSERVICE"):
        raise BadInput("PGSERVICE is set, but contextui does not read service files. Name the host in the URL.")
    options = {name: value for name, variable in _VARIABLES.items() if (value := environment.get(variable))} | given
    for name, choices in _CHOICES.items():
        if name in options and options[name] not in choices:
            raise BadInput(f"{_option_name(name)} must be {' or '.join(choices)}, or be left out.")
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
        peer=options.get("hostaddr") or host,
        port=_number(options, "port", 5432),
        user=user,
        database=options.get("dbname") or user,
        sslmode=sslmode,
        connect_timeout=_number(options, "connect_timeout", 5),
        timeout=_number(options, "timeout", 30),
        options=options,
    )


def _url_options(url: str) -> dict[str, str]:
    """Return the options that the URL itself gives, by their names in libpq."""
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
        given[name] = unquote(value)  # libpq does not read a plus as a space.
        previous = name
    if "ssl" in given:  # JDBC's spelling, which libpq also reads.
        given.setdefault("sslmode", "require")
    return given


def _number(options: dict[str, str], name: str, default: int) -> int:
    text = options.get(name, str(default))
    if not re.fullmatch("[0-9]{1,5}", text) or not 0 < int(text) < 2**16:
        raise BadInput(f"{_option_name(name)} must be a whole number from 1 to 65535.")
    return int(text)


def _option_name(name: str) -> str:
    return f"The URL's {name} (or {_VARIABLES[name]})" if name in _VARIABLES else f"The URL's {name}"


Run = Callable[..., Any]
"""Runs SQL with named parameters in the current transaction, and returns the rows."""

# User text is stored as ASCII JSON, since `text` and `jsonb` refuse NUL and a database may not use UTF-8.
MIGRATIONS = (
    """
    CREATE TABLE contextui.format (version integer NOT NULL);
    INSERT INTO contextui.format VALUES (0);
    CREATE TABLE contextui.project (name text PRIMARY KEY);
    CREATE TABLE contextui.stream (
        id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        project text NOT NULL REFERENCES contextui.project ON DELETE CASCADE,
        name text NOT NULL, last bigint NOT NULL, UNIQUE (project, name)
    );
    CREATE TABLE contextui.operation (
        stream integer REFERENCES contextui.stream ON DELETE CASCADE, sequence bigint,
        clock bigint NOT NULL, size integer NOT NULL, body text NOT NULL, PRIMARY KEY (stream, sequence)
    );
    CREATE TABLE contextui.change (
        record uuid, stream integer REFERENCES contextui.stream ON DELETE CASCADE, sequence bigint,
        PRIMARY KEY (record, stream, sequence)
    );
    CREATE TABLE contextui.purged (
        project text REFERENCES contextui.project ON DELETE CASCADE, record uuid, PRIMARY KEY (project, record)
    );
    CREATE TABLE contextui.lease (
        project text, digest text, holder text NOT NULL, body text NOT NULL, expires_at bigint NOT NULL,
        PRIMARY KEY (project, digest)
    )""",
)
_MIGRATION_LOCK = int.from_bytes(b"contextu")
_HAS_TABLES = "SELECT 1 FROM pg_catalog.pg_tables WHERE schemaname = 'contextui' AND tablename = 'format'"
_VERSION = "SELECT version FROM contextui.format"
# SQLSTATE prefixes for a broken connection, too many connections, a shutdown and timeouts.
_TEMPORARY_STATES = ("08", "53300", "57", "25P03", "55P03")
_ADVICE = {
    "28": "Check the user, password and sslmode in the URL.",
    "3D000": "Create that database, or name another in the URL.",
    "42501": "The user needs CREATE on the database at first use, and then rights on the tables of the schema.",
}


class Database:
    """A connection that opens at first use, and reopens after a failure. Only one thread uses it at a time."""

    def __init__(self, target: Target) -> None:
        try:
            self._open, self._failures = _load_driver()
        except ImportError:
            raise RemoteError(
                "PostgreSQL remotes need the postgres extra. "
                'Install it with `pip install ".[postgres]"` in contextui\'s source folder.'
            ) from None
        self.target = target
        self._connection: Any = None
        self._socket: Any = None
        self._lock = threading.RLock()

    @contextmanager
    def transaction(self) -> Iterator[Run]:
        """Run the block in one transaction. Errors of the driver become `RemoteError`."""
        with self._lock:
            try:
                self._begin()
                yield self._connection.run
                self._connection.run("COMMIT")
            except BaseException as error:
                self.close()  # Closing rolls the transaction back.
                if isinstance(error, self._failures):
                    raise self._explained(error) from None
                raise

    def close(self) -> None:
        with self._lock:
            for one in filter(None, (self._connection, self._socket)):
                with suppress(*self._failures):
                    one.close()
            self._connection = self._socket = None

    def _begin(self) -> None:
        """Begin a transaction, first connecting and migrating the schema if necessary."""
        # The idle timeout frees the locks of a client that vanished. JIT compiling takes longer than our queries.
        begin = (
            f"BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = '{self.target.timeout}s'; "
            f"SET LOCAL idle_in_transaction_session_timeout = '{self.target.timeout}s'; SET LOCAL jit = off; "
        )
        if self._connection:
            try:
                self._refuse_newer(self._connection.run(begin + _VERSION)[0][0])
                return
            except self._failures:  # The server may have dropped it while it was idle.
                self.close()
        self._connect()
        run = self._connection.run
        if not run(begin + _HAS_TABLES) or self._refuse_newer(run(_VERSION)[0][0]) < len(MIGRATIONS):
            self._migrate(run)
            run(f"COMMIT; {begin}")

    def _migrate(self, run: Run) -> None:
        """Create or upgrade the schema, under a lock that makes other clients wait."""
        run(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
        # IF NOT EXISTS would need the right to create a schema even where an administrator has made it.
        if not run("SELECT 1 FROM pg_catalog.pg_namespace WHERE nspname = 'contextui'"):
            run("CREATE SCHEMA contextui")
        for script in MIGRATIONS[self._refuse_newer(run(_VERSION)[0][0]) if run(_HAS_TABLES) else 0 :]:
            run(f"{script}; UPDATE contextui.format SET version = version + 1")

    def _refuse_newer(self, version: int) -> int:
        """Return `version`, or raise `RemoteError` if that schema version is newer than this contextui knows."""
        if version > len(MIGRATIONS):
            raise RemoteError(
                f"{self.target.place} was upgraded by a newer contextui (format {version}; this one knows "
                f"{len(MIGRATIONS)}). Upgrade contextui."
            )
        return version

    def _connect(self) -> None:
        """Connect and log in, trying with and without TLS as `sslmode` allows."""
        target, refusals = self.target, []
        for tls in target.tls_attempts():
            self._open_socket()
            try:
                self._connection = self._open(target, self._socket, tls)
            except self._failures as error:
                self.close()
                if isinstance(error.__cause__ or error, TimeoutError):
                    raise
                refusals.append(error)
            except (KeyError, ValueError):
                raise RemoteError(f"What answers for {target.place} is something else. Check the port.") from None
            else:
                # pg8000 has one time-out for connecting and for queries, and no public way to change it.
                self._connection._usock.settimeout(target.timeout + 2)
                return
        raise next((error for error in refusals if _server_error(error)), refusals[-1])

    def _open_socket(self) -> None:
        target = self.target
        if sys.platform != "win32" and target.peer.startswith("/"):
            self._socket = socket.socket(socket.AF_UNIX)
            self._socket.settimeout(target.connect_timeout)
            self._socket.connect(f"{target.peer}/.s.PGSQL.{target.port}")
        else:
            self._socket = socket.create_connection((target.peer, target.port), target.connect_timeout)
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)

    def _explained(self, error: BaseException) -> RemoteError:
        """Return a driver's error as a `RemoteError` that says what to do."""
        place, report, cause = self.target.place, _server_error(error), error.__cause__ or error
        state, reason = report.get("C", ""), report.get("M") or getattr(cause, "strerror", None) or str(cause)
        if isinstance(cause, ssl.SSLCertVerificationError):
            return RemoteError(
                f"The certificate of {place} is not trusted: {cause.verify_message.rstrip('.')}. "
                "Check the host and sslrootcert in the URL."
            )
        if reason == "Server refuses SSL":
            return RemoteError(f"{place} offers no TLS, which the URL asks for. Turn it on at the server.")
        if "authentication failed" in reason:  # A pooler reports this as a broken connection.
            state = "28"
        if state.startswith(_TEMPORARY_STATES) or isinstance(cause, OSError) or reason == "network error":
            return Unreachable(f"Cannot reach {place}: {reason}. Nothing is lost; check the URL, or try later.")
        advice = next((text for start, text in _ADVICE.items() if state.startswith(start)), "Nothing was changed.")
        return RemoteError(f"{place} refused: {reason}. {advice}")


def _server_error(error: BaseException) -> dict[str, str]:
    """Return the fields of an error that the server sent, or an empty dictionary for any other error."""
    return error.args[0] if error.args and isinstance(error.args[0], dict) else {}


_BOUND_LOGIN = (10, 11, 12, 0)
"""The server's requests in a SCRAM login: start, continue, final and OK."""


def _load_driver() -> tuple[Any, tuple[type[Exception], ...]]:
    """Return the connection class and the exceptions that it raises. pg8000 is an extra, so it is imported here."""
    from pg8000 import exceptions, native
    from scramp import ScramException

    class Connection(native.Connection):  # type: ignore[misc]
        """Adds libpq's `channel_binding` option, with which the login proves that nobody relays the TLS session."""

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
                application_name=options.get("application_name")
                or options.get("fallback_application_name", "contextui"),
                startup_params={"options": options["options"]} if options.get("options") else None,
            )
            if self._binding == "require" and next(self._expected, None) is not None:
                self.close()
                raise self._binding_error()

        def handle_AUTHENTICATION_REQUEST(self, data: bytes, context: Any) -> None:
            request = int.from_bytes(data[:4])
            if self._binding == "disable":
                self.channel_binding = None
            # Checked before answering, since any other method would give the password or its hash away.
            if self._binding == "require" and request != next(self._expected, None):
                raise self._binding_error()
            super().handle_AUTHENTICATION_REQUEST(data, context)
            if self._binding == "require" and not self.auth.mechanism_name.endswith("-PLUS"):
                raise self._binding_error()

        def _binding_error(self) -> RemoteError:
            return RemoteError(
                f"{self._place} did not log in with channel binding, which channel_binding=require asks for. "
                "It needs TLS and a SCRAM password. Check sslmode in the URL, and the server."
            )

    return Connection, (exceptions.Error, ScramException, OSError, UnicodeError)
