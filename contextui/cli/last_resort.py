"""What a user is told of a failure that nothing else has explained."""

import os
from collections.abc import Sequence

from contextui.cli.output import Output
from contextui.errors import ContextuiError
from contextui.text import shorten


def report(error: Exception, arguments: Sequence[str]) -> int:
    if os.environ.get("CONTEXTUI_DEBUG"):
        raise error
    error.__traceback__ = None  # Its frames hold whatever used up the memory.
    output = Output()
    output.as_json = "--json" in arguments
    if isinstance(error, MemoryError):
        cause = "There is not enough memory for that. Give less at a time"
    else:
        cause = (
            f"contextui met a fault ({type(error).__name__}: {shorten(str(error), 200)}). "
            "Run `contextui doctor`, or set CONTEXTUI_DEBUG=1 to see where"
        )
    return output.fail(ContextuiError(f"{cause}. An action is saved whole or not at all; `contextui log` shows which."))
