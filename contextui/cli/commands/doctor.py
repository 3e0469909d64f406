"""Checking the installation."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from contextui.cli.call import Call
from contextui.cli.layout import Cell, Span, line, wrapped
from contextui.cli.parsing import command
from contextui.settings import default_home

if TYPE_CHECKING:
    from contextui.workflows.doctor.findings import Finding

_COLOURS = {"ok": "green", "warning": "yellow", "broken": "bold red"}
_INDENT = " " * 21


@command()
@click.option("--reindex", is_flag=True, help="First make the word index anew from the records.")
def doctor(call: Call, reindex: bool) -> None:
    """Check the store, git and your agents' set-up.

    Starts the server as each connected client would, and says how to mend each finding. Exits 1 if anything is broken.
    """
    from contextui.workflows import doctor as checks
    from contextui.workflows.doctor.findings import summary

    if reindex:
        checks.reindex(default_home())
    findings = []
    for finding in checks.examine(default_home(), Path(call.directory)):
        findings.append(finding)
        if not call.as_json:
            call.output.stdout.print(_lines(call, finding))
    is_healthy = all(finding.status != "broken" for finding in findings)
    call.reply({"ok": is_healthy, "items": findings, "total": len(findings)}, ["", summary(findings)])
    if not is_healthy:
        raise click.exceptions.Exit(1)


def _lines(call: Call, finding: "Finding") -> Iterator[Cell]:
    first, *rest = wrapped(_INDENT + finding.message, call.width)
    yield line(Span(f"{finding.status:9}", _COLOURS[finding.status]), f"{finding.check:12}", first.lstrip())
    yield from rest
    if finding.fix:
        yield from (Span(part, "cyan") for part in wrapped(_INDENT + finding.fix, call.width))
