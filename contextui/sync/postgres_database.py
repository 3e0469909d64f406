"""The PostgreSQL database: connecting, its schema, its transactions, and its failures as sentences.

Nothing outlasts a transaction (no setting, lock or prepared statement), so a pooler may hand each to another backend.
"""

import socket
import ssl
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from contextui.sync.postgres_url import Target
from contextui.sync.remote import RemoteError, Unreachable

Run = Callable[..., Any]

# Whatever a user wrote is held as JSON in ASCII: `text` and `jsonb` refuse NUL, and a database may not be in UTF-8.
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
# SQLSTATEs: a broken connection, too many of them, a shutdown, a time-out.
_PASSING = ("08", "53300", "57", "25P03", "55P03")
_WAYS_OUT = {
    "28": "Check the user, password and sslmode in the URL.",
    "3D000": "Create that database, or name another in the URL.",
    "42501": "The user needs CREATE on the database at first use, and then rights on the tables of the schema.",
}


class Database:
    """It connects at first use, and again after a failure. Threads take turns."""

    def __init__(self, target: Target) -> None:
        try:
            from contextui.sync import postgres_login
        except ImportError:
            raise RemoteError(
                "PostgreSQL remotes need the postgres extra. "
                'Install it with `pip install ".[postgres]"` in contextui\'s source folder.'
            ) from None
        self.target = target
        self._open = postgres_login.Connection
        self._failures = postgres_login.FAILURES
        self._connection: Any = None
        self._socket: Any = None
        self._turn = threading.RLock()

    @contextmanager
    def transaction(self) -> Iterator[Run]:
        with self._turn:
            try:
                self._begin()
                yield self._connection.run
                self._connection.run("COMMIT")
            except BaseException as error:
                self.close()  # Which rolls back.
                if isinstance(error, self._failures):
                    raise self._explained(error) from None
                raise

    def close(self) -> None:
        with self._turn:
            for one in filter(None, (self._connection, self._socket)):
                with suppress(*self._failures):
                    one.close()
            self._connection = self._socket = None

    def _begin(self) -> None:
        # The second limit frees the locks of a client that vanished. Compiling a query takes longer than any here.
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
        run(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
        # IF NOT EXISTS would need the right to create a schema even where an administrator has made it.
        if not run("SELECT 1 FROM pg_catalog.pg_namespace WHERE nspname = 'contextui'"):
            run("CREATE SCHEMA contextui")
        for script in MIGRATIONS[self._refuse_newer(run(_VERSION)[0][0]) if run(_HAS_TABLES) else 0 :]:
            run(f"{script}; UPDATE contextui.format SET version = version + 1")

    def _refuse_newer(self, version: int) -> int:
        if version > len(MIGRATIONS):
            raise RemoteError(
                f"{self.target.place} was upgraded by a newer contextui (format {version}; this one knows "
                f"{len(MIGRATIONS)}). Upgrade contextui."
            )
        return version

    def _connect(self) -> None:
        target, refusals = self.target, []
        for tls in target.ways():
            self._dial()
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
        raise next((error for error in refusals if _report(error)), refusals[-1])

    def _dial(self) -> None:
        target = self.target
        if sys.platform != "win32" and target.dialled.startswith("/"):
            self._socket = socket.socket(socket.AF_UNIX)
            self._socket.settimeout(target.connect_timeout)
            self._socket.connect(f"{target.dialled}/.s.PGSQL.{target.port}")
        else:
            self._socket = socket.create_connection((target.dialled, target.port), target.connect_timeout)
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)

    def _explained(self, error: BaseException) -> RemoteError:
        place, report, cause = self.target.place, _report(error), error.__cause__ or error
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
        if state.startswith(_PASSING) or isinstance(cause, OSError) or reason == "network error":
            return Unreachable(f"Cannot reach {place}: {reason}. Nothing is lost; check the URL, or try later.")
        way_out = next((way for start, way in _WAYS_OUT.items() if state.startswith(start)), "Nothing was changed.")
        return RemoteError(f"{place} refused: {reason}. {way_out}")


def _report(error: BaseException) -> dict[str, str]:
    """The fields of the server's own error, if it is one."""
    return error.args[0] if error.args and isinstance(error.args[0], dict) else {}
