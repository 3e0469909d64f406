"""Importing other tools' data."""

import shlex
from collections.abc import Iterator

import click

from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.layout import Cell, Span, bold, clipped, dim, line, wrapped
from contextui.cli.parsing import command
from contextui.cli.views import pages
from contextui.transfer import importer, sources
from contextui.transfer.importer import Finding, Report

_EXAMPLES = 3


@command("import")
@click.argument("format", type=options.word("format", importer.FORMATS), required=False)
@click.argument("path", type=options.FILE, required=False)
@click.option("--dry-run", is_flag=True, help="Only report what would be imported.")
def import_data(call: Call, format: str | None, path: str | None, dry_run: bool) -> None:
    """Import another tool's data.

    FORMAT is beads, savecontext, contextgit, devmcp, checkpoints, backlog, mcp-memory, markdown or contextui.
    Without a PATH, it reads that tool's usual place. Without a FORMAT, it lists what it finds, and on a terminal
    offers each. An import is one undo step, and importing the same data again changes nothing.
    """
    if format is None:
        _offer(call, asking=call.interactive and not dry_run)
    elif path is None:
        _import(call, format, importer.usual_source(call.space, format), dry_run=dry_run)
    else:
        _import(call, format, sources.open_source(options.claim_stdin(call, path)), dry_run=dry_run)


def _import(call: Call, format: str, source: sources.Source, *, dry_run: bool) -> None:
    report = importer.run(call.space, format, source, dry_run=dry_run, progress=call.output.progress)
    call.output.end_progress()
    findings = [_findings(call, "Skipped", report.skipped), _findings(call, "Mapped", report.mapped)]
    call.reply(report, pages.spaced([*findings, [_summary(report)]]))


def _offer(call: Call, *, asking: bool) -> None:
    offers = importer.offers(call.space, call.output.progress)
    call.output.end_progress()
    news = [offer for offer in offers if offer.has_news]
    how = (
        None if asking or not news else f"To import one: contextui import {news[0].format} {shlex.quote(news[0].path)}"
    )
    nothing = "No other tool's data was found here. Name some: contextui import FORMAT PATH"
    call.reply_page(offers, len(offers), _offers(call, offers), nothing, how)
    for offer in news if asking else ():
        if call.output.confirm(f"Import {offer.format} from {offer.path}?"):
            _import(call, offer.format, sources.open_source(offer.path), dry_run=False)


def _offers(call: Call, offers: list[importer.Offer]) -> Iterator[Cell]:
    for offer in offers:
        yield line(bold(offer.format), "  ", offer.path)
        if offer.preview:
            skipped = sum(finding.count for finding in offer.preview.skipped)
            yield line("  ", _summary(offer.preview), dim(f"; {skipped:,} skipped" if skipped else ""))
            yield from (part for sentence in offer.notices for part in wrapped(f"  {sentence}", call.width))
        else:
            yield from (Span(part, "red") for part in wrapped(f"  {offer.problem}", call.width))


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
