"""The HTTP server, and its keys."""

from collections.abc import Iterator, Sequence
from contextlib import closing

import click

from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.layout import Cell, Line, Span, bold, dim, line, table
from contextui.cli.parsing import Group, command
from contextui.clock import local_time
from contextui.errors import BadInput
from contextui.model.items import to_json
from contextui.settings import default_home
from contextui.sync import server_keys

keygen = Group("keygen", "Make, list and revoke the keys that `serve` asks for.")


@command()
@click.option("--host", type=options.NAME, default="127.0.0.1", help="The address to listen on. Default: 127.0.0.1.")
@click.option("--port", type=click.IntRange(0, 65535), default=8765, help="Default: 8765; 0 takes a free one.")
@click.option(
    "--database", envvar="CONTEXTUI_DATABASE", metavar="URL", help="Keep projects in PostgreSQL. Or CONTEXTUI_DATABASE."
)
@click.option("--tls-cert", type=options.FILE, help="Serve HTTPS with this PEM certificate.")
@click.option("--tls-key", type=options.FILE, help="Its private key, if that is in another file.")
@click.option("--rate", type=click.IntRange(1), default=1200, help="Requests a minute for each key. Default: 1200.")
@click.option("--max-push", type=click.IntRange(1), default=256, metavar="MB", help="The largest push. Default: 256.")
def serve(
    call: Call,
    host: str,
    port: int,
    database: str | None,
    tls_cert: str | None,
    tls_key: str | None,
    rate: int,
    max_push: int,
) -> None:
    """Serve projects over HTTP: sync, claims, a REST API and MCP.

    Every request needs a key from `keygen`, which names its project. A first push fills that.
    """
    from contextui.server import app, limits
    from contextui.sync.hosting import Host
    from contextui.sync.http_remote import is_loopback

    if tls_key and not tls_cert:
        raise BadInput("--tls-key goes with --tls-cert. Give both.")
    names = list(dict.fromkeys(key.project for key in server_keys.listing(default_home())))
    if not names:
        call.notice("There is no key yet, so every request is refused. `contextui keygen create` makes one.")
    if not tls_cert and not is_loopback(host):
        call.notice("Keys and memory will travel unencrypted. Give --tls-cert, or put a proxy with TLS in front.")

    def ready(url: str) -> None:
        lines: list[Cell] = [line(Span("Serving", "green"), f" {url}"), *(f"  {url}/projects/{name}" for name in names)]
        call.reply({"url": url, "projects": names}, lines, "Ctrl+C stops it.")

    with closing(Host(default_home(), database)) as projects:
        for name in names if database else ():  # So that a wrong URL is told now, and not to the first caller.
            projects.project(name).keep_in_step()
        served = app.build(projects, rate=rate, most_push_bytes=max_push * limits.MEGABYTE)
        app.serve(served, host, port, tls_cert, tls_key, ready)


@keygen.command()
@click.argument("name", type=options.NAME)
@click.option("--project", type=options.NAME, required=True, help="Its project on the server, which may be new.")
@click.option("--read-only", is_flag=True, help="It can pull, search and brief, and change nothing.")
def create(call: Call, name: str, project: str, read_only: bool) -> None:
    """Make a key, and show it this once.

    NAME is the actor of what is written with it through REST and MCP.
    """
    key, secret = server_keys.create(default_home(), name, project, read_only=read_only)
    use = f"contextui remote add origin http(s)://KEY@HOST:PORT/projects/{key.project}"
    call.reply(to_json(key) | {"key": secret}, [secret], f"Key {key.id} is not shown again. A client runs `{use}`.")


@keygen.command("list")
@options.paged
def list_keys(call: Call) -> None:
    """List the keys in force."""
    empty = "No keys. `contextui keygen create NAME --project PROJECT` makes one."
    call.reply_list(server_keys.listing(default_home()), _rows, empty)


@keygen.command()
@click.argument("key", type=options.NAME)
def revoke(call: Call, key: str) -> None:
    """End a key at once, by its id or name."""
    ended = server_keys.revoke(default_home(), key)
    call.reply(ended, [line(Span("Revoked", "green"), f" {ended.id}  {ended.name}, for {ended.project}")])


def _rows(call: Call, found: Sequence[server_keys.Key]) -> Iterator[Line]:
    def row(key: server_keys.Key) -> list[Cell]:
        rights = "read-only" if key.read_only else "read-write"
        return [dim(key.id), key.project, rights, dim(local_time(key.created_at)), bold(key.name)]

    yield from table(map(row, found), call.width)
