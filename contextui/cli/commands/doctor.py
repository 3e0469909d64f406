"""Checking the installation, and mending the store."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.layout import Cell, Span, line, wrapped
from contextui.cli.parsing import command
from contextui.errors import BadInput
from contextui.settings import default_home

if TYPE_CHECKING:
    from contextui.setup.doctor.findings import Finding

_COLOURS = {"ok": "green", "warning": "yellow", "broken": "bold red"}
_INDENT = " " * 21


@command()
@click.option("--rebuild", is_flag=True, help="First make the tables, word index and vectors anew from the journal.")
@click.option("--recover", is_flag=True, help="First make the store anew from what can be read in it and its backups.")
@click.option(
    "--from",
    "others",
    type=options.Value("file", "files"),
    multiple=True,
    help="With --recover, a backup kept elsewhere.",
)
def doctor(call: Call, rebuild: bool, recover: bool, others: tuple[str, ...]) -> None:
    """Check the store, git and your agents' set-up.

    Starts the server as each connected client would, and says how to mend each finding. Exits 1 if anything is broken.
    """
    from contextui.setup import doctor as checks
    from contextui.setup.doctor import repairs
    from contextui.setup.doctor.findings import summary

    if others and not recover:
        raise BadInput("--from names a backup to recover from. Add --recover.")
    done: dict[str, object] = {"recovered": None, "rebuilt": None}
    if recover:
        done["recovered"] = recovered = repairs.recover(default_home(), others, call.output.progress)
        _tell(call, repairs.account_of_recovery(recovered))
    if rebuild:
        done["rebuilt"] = rebuilt = repairs.rebuild(default_home(), call.output.progress)
        _tell(call, repairs.account_of_rebuild(rebuilt))
    findings = []
    for finding in checks.examine(default_home(), Path(call.directory)):
        findings.append(finding)
        if not call.as_json:
            call.output.stdout.print(_lines(call, finding))
    is_healthy = all(finding.status != "broken" for finding in findings)
    call.reply({"ok": is_healthy, "items": findings, "total": len(findings), **done}, ["", summary(findings)])
    if not is_healthy:
        raise click.exceptions.Exit(1)


def _tell(call: Call, sentences: list[str]) -> None:
    call.output.end_progress()
    if not call.as_json:
        call.output.stdout.print([*(part for one in sentences for part in wrapped(one, call.width)), ""])


def _lines(call: Call, finding: "Finding") -> Iterator[Cell]:
    first, *rest = wrapped(_INDENT + finding.message, call.width)
    yield line(Span(f"{finding.status:9}", _COLOURS[finding.status]), f"{finding.check:12}", first.lstrip())
    yield from rest
    if finding.fix:
        yield from (Span(part, "cyan") for part in wrapped(_INDENT + finding.fix, call.width))
