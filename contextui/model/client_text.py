"""The forms of text that agent clients both send to hooks and write in transcripts."""

import re

LEARNING_OPENING = "Learn from this project's past."
"""How contextui's `learn` prompt starts."""
LEARN_COMMAND = "/learn"
"""Stands for that prompt, so that what an agent says about the past is not learned from again."""

_CLIENTS_TAGS = r"system-reminder|hook_context|ide_\w{1,40}|environment_context"
_ATTACHED = rf"(?s)<({_CLIENTS_TAGS})\b[^>]{{0,200}}>.*?(?:</\1>|\Z)"
"""Matches a block that a client puts beside the person's words."""
_GENERATED = r"""(?x)
    <(?!pasted)[a-z]+(?:[-_][a-z]+)+[\s>]  # A notice, such as <task-notification>. HTML's own tags have plain names.
    | \[(?:Request\ interrupted|SYSTEM\ NOTIFICATION|System[:\]])
    | This\ session\ is\ being\ continued\ from
    | Caveat:\ The\ messages\ below
    | \#\ AGENTS\.md\ instructions
    | \w+\ hook\ feedback:
    | (?:\#\ Memory\ of\ .*\n.*|contextui\ remembers\ .*)These\ are\ records\ of\ the\ past  # Our own hooks' text.
    | (?:System:\ )?Please\ continue\.\Z
    | Implement\ the\ plan\.\Z"""
_OUR_PROMPTS = (
    "Pick up the work on this project. Below is what its memory holds.",
    "Wrap up this stretch of work.\n1. With contextui's",
    "Hand this work over to an agent that has not seen this conversation.",
    "Gather the notes about “",
    "Nothing is left to learn from.",
)
"""How contextui's other MCP prompts start. Some clients pass them on as if they were typed."""
_COMMAND = r"\A/[\w:-]+(?:\s+|\Z)"
_GEMINI_FAILURE = r"(?m)^Exit Code: (?!0\b)-?\d+"
_GEMINI_STATUS_LENGTH = 400
"""The status comes after the command's own output, within this many characters of the end."""


def typed_text(prompt: str) -> str:
    """Return the part of a prompt that a person typed, or of a slash command its arguments. It may be empty."""
    text = re.sub(_ATTACHED, "", prompt).strip()
    start = text[:200].removeprefix('"').replace("\\n", "\n")  # Gemini CLI sends an MCP prompt as a JSON string.
    if start.startswith(LEARNING_OPENING):
        return LEARN_COMMAND
    return "" if re.match(_GENERATED, text) or start.startswith(_OUR_PROMPTS) else re.sub(_COMMAND, "", text) or text


def without_client_tags(text: str) -> str:
    """Return a text in which no tag can open or close one of the blocks that clients put their own words in."""
    return re.sub(rf"(?i)<(?=/?(?:{_CLIENTS_TAGS})\b)", "‹", text) if "<" in text else text


def is_gemini_failure(output: str) -> bool:
    """Return whether Gemini CLI's account of a shell command says that it failed."""
    return bool(re.search(_GEMINI_FAILURE, output[-_GEMINI_STATUS_LENGTH:]))


def patched_paths(patch: str, actions: str = "Add|Update|Delete") -> list[str]:
    """Return the files that a call of `apply_patch` names."""
    return re.findall(rf"(?m)^\*\*\* (?:{actions}) File: (.+?)\r?$", patch)
