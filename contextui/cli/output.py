"""Standard output, standard error and exit codes. Nothing else in the command line writes to them."""

import json
import os
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, TextIO

from contextui.cli.layout import Cell, Span, clipped, dim, line, wrapped
from contextui.errors import ContextuiError
from contextui.text import shorten, visible

INTERRUPTED = 130
STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "blue": 34, "magenta": 35, "cyan": 36}

_BAR_LENGTH = 24
_ERROR = "Error:"
# JSON allows these unescaped, but a terminal would obey them or an encoder refuse them.
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_IN_ASCII = str.maketrans("“”…·─│├└▰▱✓✗→←○●⊘◌◷★▁▂▃▄▅▆▇█■", '""~--||`#.x-><o*!.w*_..::####')


class Stream:
    """An output stream, with what it supports: Unicode, colour and a terminal width."""

    def __init__(self, file: TextIO | None) -> None:
        self._file = file
        self._encoding = getattr(file, "encoding", None) or "utf-8"
        self.is_unicode = self._encoding.lower().startswith("utf")
        self.is_terminal = file is not None and file.isatty()
        self.is_capable = self.is_terminal and os.environ.get("TERM") != "dumb"
        self._coloured = self.is_capable and not os.environ.get("NO_COLOR")

    @property
    def width(self) -> int | None:
        """The terminal's width, or None for a file or a pipe, where lines are never cut or wrapped."""
        if not self.is_terminal or self._file is None:
            return None
        if (columns := os.environ.get("COLUMNS", "")).isdecimal() and int(columns):
            return max(int(columns), 20)
        with suppress(OSError, ValueError):
            return max(os.get_terminal_size(self._file.fileno()).columns or 80, 20)
        return 80

    def print(self, lines: Iterable[Cell]) -> None:
        self.write("".join(self.styled(parts) + "\n" for parts in lines))

    def styled(self, parts: Cell) -> str:
        """Return a line with its colours, and with control characters made visible so that a terminal ignores them."""
        return "".join(self._styled(span) for span in line(parts))

    def write(self, text: str) -> None:
        if self._file is None:
            return
        if not self.is_unicode:
            text = text.translate(_IN_ASCII)
        try:
            self._file.write(text.encode(self._encoding, "backslashreplace").decode(self._encoding))
            self._file.flush()
        except OSError as error:
            # Python flushes again at exit, which would print a second error.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._file.fileno())
            if not isinstance(error, BrokenPipeError):  # The reader, such as `head`, has closed the pipe.
                raise ContextuiError(f"Cannot write the output: {error.strerror}. Send it elsewhere.") from None

    def _styled(self, span: Span) -> str:
        text = visible(span.text).replace("\n", " ")
        if not (self._coloured and span.style):
            return text
        return f"\x1b[{';'.join(str(STYLES[name]) for name in span.style.split())}m{text}\x1b[0m"


class Output:
    """Both streams. Results go to stdout; notices, hints, progress and errors go to stderr."""

    def __init__(self) -> None:
        self.as_json = False
        self.stdout = Stream(sys.stdout)
        self.stderr = Stream(sys.stderr)
        self._progress = ""

    def json(self, value: dict[str, Any], stream: Stream | None = None) -> None:
        stream = stream or self.stdout
        text = json.dumps(value, ensure_ascii=not stream.is_unicode, indent=2 if stream.is_terminal else None)
        stream.write(_UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", text) + "\n")

    def hint(self, sentence: str) -> None:
        self._say(sentence, "dim")

    def notice(self, sentence: str) -> None:
        self._say(sentence, "yellow")

    def confirm(self, question: str) -> bool:
        self.stderr.write(self.stderr.styled(f"{question} [y/N] "))
        return sys.stdin.readline().strip().lower() in ("y", "yes")

    def progress(self, stage: str, done: int, total: int) -> None:
        if not self.stderr.is_capable:
            return
        percent = 100 * min(done, total) // total if total else 0
        filled = _BAR_LENGTH * percent // 100
        bar = line(Span("▰" * filled, "green"), dim("▱" * (_BAR_LENGTH - filled)), f" {percent:3}% ", stage)
        drawn = self.stderr.styled(clipped(bar, (self.stderr.width or 80) - 1))
        if drawn != self._progress:
            self.stderr.write(f"\r{drawn}\x1b[K")
            self._progress = drawn

    def end_progress(self) -> None:
        if self._progress:
            self.stderr.write("\r\x1b[K")
            self._progress = ""

    def fail(self, error: ContextuiError) -> int:
        self._error(error.code, str(error))
        return error.exit_code

    def interrupted(self) -> int:
        self._error("interrupted", "Interrupted. An action is saved whole or not at all; `contextui log` shows which.")
        return INTERRUPTED

    def _say(self, sentence: str, style: str) -> None:
        self.end_progress()
        self.stderr.print(Span(part, style) for part in wrapped(sentence, self.stderr.width))

    def _error(self, code: str, message: str) -> None:
        with suppress(ContextuiError):
            self.end_progress()
            if self.as_json:
                self.json({"error": {"code": code, "message": message}}, self.stderr)
            else:
                first, *rest = wrapped(f"{_ERROR} {message}", self.stderr.width)
                self.stderr.print([line(Span(_ERROR, "bold red"), first.removeprefix(_ERROR)), *rest])


def report_unexpected(error: Exception, arguments: Sequence[str]) -> int:
    """Report an error that nothing else handled, without a traceback, and return the exit code."""
    if os.environ.get("CONTEXTUI_DEBUG"):
        raise error
    error.__traceback__ = None  # After a MemoryError, its frames hold whatever used up the memory.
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
