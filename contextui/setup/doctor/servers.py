"""Starting the server as each client would."""

import asyncio
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TextIO, cast

from contextui.setup.clients import WORKSPACE
from contextui.setup.doctor.agents import again, launch_of
from contextui.setup.doctor.findings import Patient, Verdict, broken, ok
from contextui.setup.files import Unusable
from contextui.setup.launch import Launch
from contextui.text import counted, shorten

TIMEOUT_SECONDS = 30.0


def start(patient: Patient) -> Iterator[Verdict]:
    """Clients with the same command share one trial. With none connected, it tries the one that `init` would write."""
    trials: dict[str, tuple[Launch, list[str], str]] = {}
    for client in patient.clients:
        with suppress(Unusable):
            if (launch := launch_of(client)).words:
                trials.setdefault(repr(launch), (launch, [], again(client)))[1].append(client.title)
    own = Launch.of_this_installation(patient.home)
    alone = (own._replace(words=(*own.words, "mcp")), ["This installation"], "Install contextui again.")
    for launch, titles, fix in list(trials.values()) or [alone]:
        yield _trial(launch, patient.root, ", ".join(titles), fix)


def _trial(launch: Launch, root: Path, who: str, fix: str) -> Verdict:
    directory = Path.home() if WORKSPACE in launch.words else root
    launch = launch._replace(words=tuple(word.replace(WORKSPACE, str(root)) for word in launch.words))
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as log:
        try:
            # On Windows it is a wrapper round the file.
            tools, seconds = asyncio.run(_list_tools(launch, directory, cast(TextIO, log)))
        except TimeoutError:
            fault = f"did not answer in {TIMEOUT_SECONDS:g} s"
        except Exception as error:  # The SDK raises groups of many kinds.
            log.seek(0)
            last_words = log.read().strip().rpartition("\n")[2] or _innermost(error)
            fault = f"did not start ({shorten(last_words, 300)})"
        else:
            if "brief" in tools or (tools and "--dialect" in launch.words):
                return ok(f"{who}: the server listed {counted(len(tools), 'tool')} in {seconds:.1f} s.")
            fault = "does not offer contextui's tools"
    return broken(f"{who}: the server {fault}.", f"{fix} If it still fails, `{launch.shell()}` shows why.")


async def _list_tools(launch: Launch, directory: Path, log: TextIO) -> tuple[list[str], float]:
    from mcp import Client, StdioServerParameters
    from mcp.client.stdio import stdio_client

    program, *arguments = launch.words
    server = StdioServerParameters(command=program, args=arguments, env=launch.environment, cwd=directory)
    started = time.monotonic()
    async with asyncio.timeout(TIMEOUT_SECONDS), Client(stdio_client(server, log), mode="legacy") as client:
        return [tool.name for tool in (await client.list_tools()).tools], time.monotonic() - started


def _innermost(error: BaseException) -> str:
    return _innermost(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else str(error)
