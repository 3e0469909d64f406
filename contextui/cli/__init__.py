"""The command line. `root` lists the commands, and `commands/` has a module for each noun."""

import gc
import sys


def main() -> None:
    # Start-up creates many objects and no garbage, so collecting during it, or at exit, would only slow commands.
    gc.set_threshold(200_000)
    try:
        status = _run(sys.argv[1:])
    except KeyboardInterrupt:  # Raised during imports, before `run` could catch it.
        status = 130
    except Exception as error:
        from contextui.cli import output

        status = output.report_unexpected(error, sys.argv[1:])
    gc.freeze()
    sys.exit(status)


def _run(arguments: list[str]) -> int:
    # Click exits with 2 on a usage error, and a hook that exits with 2 blocks the agent.
    if arguments[:1] == ["hook"] and not {"-h", "--help"} & {*arguments}:
        from contextui import hooks

        return hooks.run(arguments[1:])
    from contextui.cli.root import run

    return run(arguments)
