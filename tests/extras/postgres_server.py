"""A real PostgreSQL server for tests: on loopback, in a folder of its own, with a password and TLS."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest

PASSWORD = "s3cret/p@ss"
_IN_URL = "s3cret%2Fp%40ss"


def program(name):
    """Return the path of a server program. Debian does not put them on the PATH."""
    folders = [os.environ["PATH"], *map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"))), "/usr/sbin"]
    return shutil.which(name, path=os.pathsep.join(folders)) or pytest.skip(f"{name} is not installed")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Server:
    def __init__(self):
        self.programs = Path(program("initdb")).resolve().parent
        self.folder = Path(tempfile.mkdtemp(prefix="contextui-postgres-"))
        self.port, self.process, self.pooler, self._numbers = free_port(), None, None, count()
        self._as = {"cwd": self.folder, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            shutil.chown(self.folder, "nobody")
            self._as["user"] = "nobody"
        (self.folder / "password").write_text(PASSWORD)
        options = "--pgdata data --username team --pwfile password --auth scram-sha-256 --encoding UTF8 --no-sync"
        self._run(self.programs / "initdb", *options.split())
        self.certificate = self.make_certificate("server")

    def make_certificate(self, name):
        request = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
        self._run(program("openssl"), *request.split(), "-keyout", f"{name}.key", "-out", f"{name}.crt")
        return self.folder / f"{name}.crt"

    def start(self, *, tls=True):
        settings = {
            "listen_addresses": "127.0.0.1", "port": self.port, "unix_socket_directories": self.folder, "ssl": tls,
            "ssl_cert_file": self.certificate, "ssl_key_file": self.folder / "server.key", "fsync": "off",
        }  # fmt: skip
        command = [self.programs / "postgres", "-D", "data", *(f"--{name}={value}" for name, value in settings.items())]
        self.process = self._serve(command, self.port)

    def start_pooler(self):
        """PgBouncer in transaction mode, which gives each transaction another backend. Returns its port."""
        port = free_port()
        (self.folder / "users").write_text(f'"team" "{PASSWORD}"\n')
        (self.folder / "pooler.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
            f"listen_port = {port}\nunix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\n"
            "pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
            "server_reset_query = DISCARD ALL\nserver_reset_query_always = 1\n"
        )
        self.pooler = self._serve([program("pgbouncer"), "pooler.ini"], port)
        return port

    def crash(self):
        """Kill the server without a checkpoint, so that the next start recovers from the log."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait(30)

    def remove(self):
        if self.pooler:
            self.pooler.kill()
            self.pooler.wait()
        if self.process:
            self.crash()
        shutil.rmtree(self.folder)

    def new_database(self, options=""):
        name = f"test{next(self._numbers)}"
        self.sql("postgres", f"CREATE DATABASE {name} {options}")
        return name

    def url(self, database, port=None):
        return f"postgresql://team:{_IN_URL}@127.0.0.1:{port or self.port}/{database}"

    def connect(self, database, port=None):
        from pg8000.native import Connection

        return Connection("team", "127.0.0.1", database, port or self.port, PASSWORD, timeout=30)

    def sql(self, database, statement):
        with closing(self.connect(database)) as connection:
            return connection.run(statement)

    def _run(self, *command):
        subprocess.run(command, check=True, env={"LC_ALL": "C", "PATH": os.environ["PATH"]}, **self._as)

    def _serve(self, command, port):
        from pg8000.exceptions import Error

        with (self.folder / "log").open("ab") as log:
            process = subprocess.Popen(command, stderr=log, **self._as)
        deadline = time.monotonic() + 60
        while process.poll() is None and time.monotonic() < deadline:
            try:
                self.connect("postgres", port).close()
                return process
            except (Error, OSError):
                time.sleep(0.05)
        process.kill()
        raise RuntimeError((self.folder / "log").read_text())


@pytest.fixture(scope="module")
def postgres():
    pytest.importorskip("pg8000")
    server = Server()
    try:
        server.start()
        yield server
    finally:
        server.remove()
