"""The core's sentences name commands and flags. An agent is told the tool call that does the same."""

import re
from collections.abc import Callable

_COMMANDS = {
    r"log": 'list(what="log")',
    r"claims": 'list(what="claims")',
    r"list": 'list(what="notes")',
    r"issue ready": 'list(what="ready")',
    r"(thread|plan|issue|checkpoint|session) list": r'list(what="\1s")',
    r"issue next": 'work(action="next")',
    r"issue link LATER --blocked-by EARLIER": 'work(action="link", ids=["LATER"], to=["EARLIER"])',
    r"session start NAME": 'session(action="start", name=...)',
    r"checkpoint create NAME": 'checkpoint(action="create", name=...)',
    r"resume": 'checkpoint(action="resume")',
    r"resume (\S+)": r'checkpoint(action="resume", name="\1")',
    r"(compact|handoff|status)": r'session(action="\1")',
    r"branch start NAME": 'session(action="start_branch", name=...)',
    r"branch merge": 'session(action="merge_branch")',
    r"branch list": 'list(what="branches")',
    r"conflicts": 'list(what="notes", filter="is:conflicted")',
    r"history": "show(ids=[...], history=true)",
    r"show ID": "show(ids=[...])",
    r"search(?: TEXT)?": "search(query=...)",
    r"brief": "brief()",
    r"undo": "undo()",
    r"redo": "undo(redo=true)",
    r"undelete (\S+)": r'edit(action="undelete", ids=["\1"])',
}
_PHRASES = {
    # What is left to the person: ending another's claim, undoing another's action, and storing a secret.
    r"Take other work, or end that with `contextui release --force`": "Take other work with `contextui issue next`",
    r"Undo \w+ first\.": "Leave it, or change the record with `edit`.",
    r"; --keep-secrets stores text as is": " before storing",
    r"; `contextui index` mends that": "; the rest follows shortly",
    r"--remaining none": 'remaining=["none"]',
    r"--remaining": "`remaining`",
    r"--new starts another": "pause or end it to start another",
    r"--add TAG or --remove TAG": "add_tags or remove_tags",
}
_DIALECT_PHRASES = {
    r"Take other work, or end that with `contextui release --force`": "Take other work",
    r"Undo \w+ first\.": "Leave it as it is.",
    r"; --keep-secrets stores text as is": " before storing",
    r"; `contextui index` mends that": "; the rest follows shortly",
    r"undo or its history brings that back": "its history has that, and `contextui revert` brings it back",
    r"--new starts another": "pause or end it to start another",
    r"`contextui [^`]+`": r"\g<0> (a shell command)",
}
_USERS_TEXT = re.compile(r"(“[^”]*”)")


def for_agent(sentence: str) -> str:
    return _outside_quotes(sentence, _reworded)


def for_dialect(sentence: str) -> str:
    """For an agent that has another tool's calls, and none of ours."""
    return _outside_quotes(sentence, lambda text: _replaced(text, _DIALECT_PHRASES))


def _outside_quotes(sentence: str, reword: Callable[[str], str]) -> str:
    parts = _USERS_TEXT.split(sentence)
    return "".join(part if index % 2 else reword(part) for index, part in enumerate(parts))


def _replaced(text: str, phrases: dict[str, str]) -> str:
    for pattern, replacement in phrases.items():
        text = re.sub(pattern, replacement, text)
    return text


def _reworded(text: str) -> str:
    return re.sub(r"`contextui ([^`]+)`", _as_call, _replaced(text, _PHRASES))


def _as_call(mention: re.Match[str]) -> str:
    for pattern, call in _COMMANDS.items():
        if match := re.fullmatch(pattern, mention[1]):
            return f"`{match.expand(call)}`"
    return f"{mention[0]} (a shell command)"
