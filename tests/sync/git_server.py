"""Git hosts on loopback."""

import base64
import os
import socket
import subprocess
import threading
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from socketserver import BaseRequestHandler, ThreadingTCPServer

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

SIGNED_IN = "Basic " + base64.b64encode(b"dev:s3cret").decode()
HELPER = "!f() { echo username=dev; echo password=s3cret; }; f"


class HttpHost(ThreadingHTTPServer):
    """Smart HTTP for the repositories in a folder. Pushing always needs the password."""

    def __init__(self, folder, tls=None):
        super().__init__(("127.0.0.1", 0), _Http)
        self.folder, self.tls = folder, tls
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.is_public = False
        self.anonymous_status = 401
        self.requests = []


class _Http(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        """As a proxy, it plays every https host itself, so that no other is ever contacted."""
        self.server.requests.append((self.path, []))
        self.send_response(200)
        self.end_headers()
        self.request = self.server.tls.wrap_socket(self.request, server_side=True)
        self.setup()
        self.handle()
        self.request.close()

    def do_GET(self):
        host, given = self.server, self.headers.get_all("Authorization", [])
        host.requests.append((self.path, given))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if given != [SIGNED_IN] and (not host.is_public or "receive-pack" in self.path):
            self.send_response(host.anonymous_status)
            self.send_header("WWW-Authenticate", 'Basic realm="git"')
            self.send_header("Content-Length", "0")
            self.end_headers()
            return
        path, _, query = self.path.partition("?")
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(host.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "dev",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        printed = subprocess.run(["git", "http-backend"], env=variables, input=body, capture_output=True).stdout
        status = printed[8:11] if printed.startswith(b"Status: ") else b"200"
        length = len(printed.partition(b"\r\n\r\n")[2])
        self.wfile.write(b"HTTP/1.0 %s -\r\nContent-Length: %d\r\n%s" % (status, length, printed))

    do_POST = do_GET

    def log_message(self, *_):
        pass


class DaemonHost(ThreadingTCPServer):
    """The git:// protocol."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Daemon)
        self.folder = folder
        self.url = f"git://127.0.0.1:{self.server_address[1]}"


class _Daemon(BaseRequestHandler):
    def handle(self):
        options = ["--inetd", "--export-all", "--enable=receive-pack", "--log-destination=none"]
        command = ["git", "daemon", *options, f"--base-path={self.server.folder}"]
        subprocess.run(command, stdin=self.request.fileno(), stdout=self.request.fileno())


@contextmanager
def serving(server):
    with server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def refusing_port():
    """A port of our own on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def write_certificate(certificate, private):
    """A self-signed certificate for 127.0.0.1, and its key."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    here = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    validity = (datetime(year, 1, 1, tzinfo=UTC) for year in (2020, 2120))
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, *validity)
    pem = serialization.Encoding.PEM
    certificate.write_bytes(draft.add_extension(here, False).sign(key, hashes.SHA256()).public_bytes(pem))
    private.write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
