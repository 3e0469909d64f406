"""Telling what a person typed from the text that clients send through the same hook."""

import re

_ATTACHED = re.compile(r"<(system-reminder|hook_context|ide_\w+|environment_context)\b[^>]*>.*?(?:</\1>|\Z)", re.DOTALL)
"""Matches a block that a client puts beside the person's words."""
_GENERATED = re.compile(
    r"""<[a-z]+(?:[-_][a-z]+)+[\s>]  # A notice, such as <task-notification>. HTML's own tags have plain names.
    | \[(?:Request\ interrupted|SYSTEM\ NOTIFICATION|System[:\]])
    | This\ session\ is\ being\ continued\ from
    | Caveat:\ The\ messages\ below
    | \w+\ hook\ feedback:
    | (?:System:\ )?Please\ continue\.\Z
    | Implement\ the\ plan\.\Z""",
    re.VERBOSE,
)
_COMMAND = re.compile(r"\A/[\w:-]+(?:\s+|\Z)")
_READ_LENGTH = 100_000


def typed_text(prompt: str) -> str:
    """Return the part of a prompt that a person typed, or of a slash command its arguments. It may be empty."""
    text = _ATTACHED.sub("", prompt[:_READ_LENGTH]).strip()
    return "" if _GENERATED.match(text) else _COMMAND.sub("", text) or text
