"""The stress command."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.stress.running import stress
from contextui.errors import ContextuiError

_MOST_FAULTS_SHOWN = 20


@click.command()
@click.option("--seconds", type=click.FloatRange(1), default=60, show_default=True, help="How long the writers run.")
@click.option("--writers", type=click.IntRange(1), default=16, show_default=True, help="How many there are.")
@click.option("--seed", type=int, default=1, show_default=True, help="For their choices. The timing is the machine's.")
def main(seconds: float, writers: int, seed: int) -> None:
    """Keep the app open on a scratch store while writers are killed at random. Exits 1 if anything is amiss."""
    with TemporaryDirectory(prefix="contextui-stress-") as scratch:
        for name in [name for name in os.environ if name.startswith(("CONTEXTUI_", "CLAUDE_", "GIT_"))]:
            del os.environ[name]
        os.environ.update(HOME=scratch, CONTEXTUI_ACTOR="developer", CONTEXTUI_MODEL="none")
        try:
            run = stress(Path(scratch), seconds=seconds, writers=writers, seed=seed)
            figures, faults = run.figures(), list(run.faults())
        except ContextuiError as error:
            raise click.ClickException(str(error)) from None
    for name, figure in (figures | {"Faults": f"{len(faults):,}"}).items():
        click.echo(f"{name:36}{figure}")
    for fault in faults[:_MOST_FAULTS_SHOWN]:
        click.echo(f"  {fault}")
    raise SystemExit(1 if faults else 0)


if __name__ == "__main__":
    main(prog_name="python -m benchmarks.stress")
