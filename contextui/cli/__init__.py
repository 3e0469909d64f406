"""The command line."""

import gc
import sys


def main() -> None:
    # Start-up makes many objects and no garbage. Collecting then, and again at exit, would slow every command.
    gc.set_threshold(200_000)
    try:
        status = _run(sys.argv[1:])
    except KeyboardInterrupt:  # While still importing.
        status = 130
    except Exception as error:
        from contextui.cli import last_resort

        status = last_resort.report(error, sys.argv[1:])
    gc.freeze()
    sys.exit(status)


def _run(arguments: list[str]) -> int:
    # Click exits with 2 on a usage error, which from a hook would block the agent.
    if arguments[:1] == ["hook"] and not {"-h", "--help"} & {*arguments}:
        from contextui import hooks

        return hooks.run(arguments[1:])
    from contextui.cli.root import run

    return run(arguments)
