"""Importing other tools' data."""

from collections.abc import Iterator

import click

from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.layout import Cell, Span, bold, clipped, dim, line, wrapped
from contextui.cli.parsing import command
from contextui.cli.views import pages
from contextui.exchange import importing, reading
from contextui.exchange.importing import Finding, Report

_EXAMPLES = 3


@command("import")
@click.argument("format", type=options.word("format", importing.FORMATS))
@click.argument("path", type=options.FILE, required=False)
@click.option("--dry-run", is_flag=True, help="Only report what would be imported.")
def import_data(call: Call, format: str, path: str | None, dry_run: bool) -> None:
    """Import another tool's data.

    FORMAT is beads or checkpoints. Without a PATH, it reads the project's .beads or .autodev/checkpoints.
    An import is one undo step, and importing the same data again changes nothing.
    """
    if path is None:
        source = importing.usual_source(call.space, format)
    else:
        source = reading.open_source(options.claim_stdin(call, path))
    report = importing.run(call.space, format, source, dry_run=dry_run, progress=call.output.progress)
    call.output.end_progress()
    findings = [_findings(call, "Skipped", report.skipped), _findings(call, "Mapped", report.mapped)]
    call.reply(report, pages.spaced([*findings, [_summary(report)]]))


def _summary(report: Report) -> Cell:
    verb = Span("Would import", "yellow") if report.dry_run else Span("Imported", "green")
    return line(verb, f" {report.created:,} new, {report.updated:,} updated, {report.unchanged:,} unchanged")


def _findings(call: Call, heading: str, findings: list[Finding]) -> Iterator[Cell]:
    if not findings:
        return
    yield bold(heading)
    digits = len(f"{max(finding.count for finding in findings):,}")
    indent = " " * (digits + 4)
    for finding in findings:
        first, *rest = wrapped(indent + finding.reason, call.width)
        yield from [f"  {finding.count:{digits},}  {first.lstrip()}", *rest]
        places = zip(finding.ids, finding.lines, strict=True)
        examples = [f"{name} (line {number})" if number else name for name, number in places]
        more = ", …" if finding.count > _EXAMPLES else ""
        yield clipped(line(indent, dim(", ".join(examples[:_EXAMPLES]) + more)), call.width)
