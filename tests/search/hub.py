"""A stand-in for the Hugging Face hub, on loopback."""

import http.server
import json
import threading
from contextlib import contextmanager
from typing import NamedTuple


class Request(NamedTuple):
    method: str
    path: str
    headers: dict[str, str]


@contextmanager
def serving(folder):
    """Serves the folder as every model while `online`, and only to `token` if that is set. It logs `requests`."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            sent = {name.lower(): value for name, value in self.headers.items()}
            server.requests.append(Request(self.command, self.path, sent))
            file = folder / self.path.partition("/resolve/")[2].partition("/")[2]
            content = file.read_bytes() if file.is_file() else b""
            if "/tree/" in self.path:
                names = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
                content = json.dumps([{"type": "file", "path": name, "size": 1, "oid": "0"} for name in names]).encode()
            status = 200 if content and server.online else 403
            if server.token and sent.get("authorization") != f"Bearer {server.token}":
                status = 401
            content = content if status == 200 else b""
            self.send_response(status)
            # As the real hub does, it offers each file through Xet too.
            headers = {
                "Content-Length": len(content),
                "ETag": len(content),
                "X-Repo-Commit": "a" * 40,
                "X-Xet-Hash": "b" * 64,
                "X-Xet-Refresh-Route": f"{server.url}/xet-token",
            }
            for name, value in headers.items():
                self.send_header(name, str(value))
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(content)

        do_HEAD = do_POST = do_GET

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.online, server.token = [], True, None
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.environment = {"CONTEXTUI_MODEL": "", "HF_ENDPOINT": server.url}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
