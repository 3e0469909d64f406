"""What English cue words suggest about a prompt or a commit message. It is a guess, so no note is made from it."""

import re

from contextui.model.client_text import LEARNING_OPENING

_OPENING_LENGTH = 300
"""An objection comes at the start. Further on, the same words are mostly instructions or pasted text."""
_OBJECTION = re.compile(
    r"""^\W*(?:(?:hm+|oh|ugh|ok|okay|please|but|and)\W+)*
        (?:no+(?:\s*[,.!:;–—-]|$|\s(?:no|i|we|you|it|that|this|do|don't|not|use)\b)
        |(?:nope|wait|stop|wrong|actually|don't|dont|do\snot|never(?!\s?mind)|not\s(?:that|like|quite|there)
        |undo|revert|roll\s?back|hold\son)\b)
    |\b(?:(?:that|this|it)(?:'s|\sis|\swas)\s(?:wrong|incorrect|not\s(?:what|right|how|correct|true))
        |i\s(?:already\s)?(?:said|told\syou|asked\s(?:you|for)|didn't\s(?:ask|say|want|mean)|meant)
        |you\s(?:just\s)?(?:broke|forgot|missed|ignored|misunderstood|shouldn't|should\s(?:not|never|have)|can't)
        |why\s(?:did|are|would)\syou|(?:undo|revert)\s(?:that|this|it|your)|(?:put|change)\s(?:it|that)\sback
        |we\s(?:never|don't\suse|do\snot\suse|already\stried)|not\swhat\si)\b""",
    re.VERBOSE,
)
_REASON = re.compile(r"\b(?:because|so that|instead of|rather than|otherwise|since|root cause|turned out|decided)\b")
_LEARNING_REQUEST = re.compile(r"(?i)\W*(?:(?:please|now|run|use|call|mcp)\W+|mcp__)*contextui[_: ]+learn\b|/learn\b")


def is_objection(prompt: str) -> bool:
    return _OBJECTION.search(prompt[:_OPENING_LENGTH].lower().replace("’", "'").strip()) is not None


def gives_reason(message: str) -> bool:
    return _REASON.search(message.lower()) is not None


def asks_to_learn(prompt: str) -> bool:
    """Return whether a prompt is our `learn` prompt, or starts by asking for the command."""
    return prompt.startswith(LEARNING_OPENING) or _LEARNING_REQUEST.match(prompt[:_OPENING_LENGTH]) is not None
