"""The command line."""

import gc
import sys


def main() -> None:
    # Start-up makes many objects and no garbage. Collecting then, and again at exit, would slow every command.
    gc.set_threshold(200_000)
    try:
        from contextui.cli.root import run

        status = run(sys.argv[1:])
    except KeyboardInterrupt:  # While still importing.
        status = 130
    gc.freeze()
    sys.exit(status)
