"""Measure every area and print one table."""

from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.bench import Bench
from benchmarks.results import Result, table
from contextui.errors import ContextuiError

AREAS = (
    "commands",
    "bulk",
    "app",
    "mcp",
    "search",
    "journal",
    "why",
    "sync",
    "quality",
    "recall",
    "past",
    "drift",
    "history",
    "likely_files",
)
"""Modules of this package, each with `measure(bench) -> Iterable[Result]`."""

_DEFAULT_TRACKER = Path(__file__).resolve().parents[2] / "shared" / "data" / "tracker.jsonl"


@click.command()
@click.option("--records", type=click.IntRange(10), default=10_000, show_default=True, help="The store's size.")
@click.option("--only", type=click.Choice(AREAS), multiple=True, help="Measure just this area. Repeatable.")
@click.option("--tracker", type=click.Path(path_type=Path), help="A beads issues.jsonl to take text from.")
@click.option("--runs", type=click.IntRange(1), default=15, show_default=True, help="Timings for each median.")
def main(records: int, only: tuple[str, ...], tracker: Path | None, runs: int) -> None:
    """Measure contextui against its budgets in a scratch store. Exits 1 if one is missed."""
    if tracker is None and not _DEFAULT_TRACKER.is_file():
        raise click.UsageError(
            "The benchmarks need real text. Give --tracker PATH, the .beads/issues.jsonl of any beads project."
        )
    results: list[Result] = []
    with TemporaryDirectory(prefix="contextui-benchmarks-") as scratch:
        try:
            bench = Bench(Path(scratch), tracker or _DEFAULT_TRACKER, records=records, runs=runs)
            with bench.isolated():
                for area in only or AREAS:
                    click.echo(f"Measuring {area} at {records:,} records…", err=True)
                    results += import_module(f"benchmarks.{area}").measure(bench)
        except ContextuiError as error:
            raise click.ClickException(str(error)) from None
    click.echo(table(results))
    raise SystemExit(0 if all(result.holds for result in results) else 1)


if __name__ == "__main__":
    main(prog_name="python -m benchmarks")
