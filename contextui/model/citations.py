"""Places in code, the ways of writing them, and the verdicts that drift detection reaches on them."""

import re
from typing import NamedTuple

_TARGET = r"(?s)(.+?)(?::([0-9]{1,9})(?:-([0-9]{1,9}))?)?"
_N = "[0-9]{1,9}"
_LINE_SUFFIXES = (
    rf":({_N}):{_N}-({_N}):{_N}",  # An editor's selection.
    rf":({_N})(?:(?:[-–,]|\.\.)({_N})|:{_N}(?:-{_N})?)?:?",  # Compilers add a column.
    rf"(?:[#:]L|#|#lines-)({_N})(?:C{_N}|,{_N})?(?:(?:[-–:]|\.\.)L?({_N})(?:C{_N}|,{_N})?)?",  # Links.
    rf"\(({_N})(?:, ?{_N})?()\):?",  # TypeScript and MSBuild.
    rf'"?,? \(?lines? ({_N})(?:[-–]({_N}))?\)?(?:, in \S{{1,200}})?',  # Prose and Python's tracebacks.
)
_PREFIX = r'\A(?:@|(?:File )?"(?=[^"]*", line )|file://(?:localhost)?(?:/(?=[A-Z]:))?|vscode://file(?:/(?=[A-Z]:))?)'
_FORGE_LINK = r"\Ahttps?://[^/]+/(?:[^/]+/){2,}?(?:blob|blame|src(?:/branch|/commit)?)/[^/]+/|\?[^#]*"
"""What a link to a file on GitHub, GitLab or the like has besides the file's path and the lines."""

_CODE_SPAN = r"(?s)```.*?(?:```|\Z)|`([^`\n]{1,200})`"
_NAME = r"(?:[^\W\d]|\$)[\w$]*"
_QUALIFIED = rf"[@.]?({_NAME}(?:(?:\.|::|->|#){_NAME})*)!?(?:\(.*\))?"
_FILE_NAME = r"\.(?:[cm]?[jt]sx?|pyi?|go|rs|java|kt|rb|php|[ch](?:pp)?|cs|sh|sql|md|txt|json|ya?ml|toml|html|s?css)\Z"
_MIN_NAME_LENGTH = 3
_MAX_NAMES = 20
SEARCHED_CHARACTERS = 20_000
"""How much of a note's text is searched for paths and names."""

NAMES = ""
"""The `citation` of a verdict on the identifiers that a note names."""


class Place(NamedTuple):
    """A file, a range of its lines, or a symbol in it. As text it is a citation's *target*."""

    path: str
    first: int | None = None
    last: int | None = None
    symbol: str | None = None

    def __str__(self) -> str:
        if self.symbol:
            return f"{self.path}::{self.symbol}"
        if self.first is None:
            return self.path
        return f"{self.path}:{self.first}" if self.first == self.last else f"{self.path}:{self.first}-{self.last}"

    @property
    def span(self) -> tuple[int, int] | None:
        return (self.first, self.last) if self.first and self.last else None


def parse_target(target: str) -> Place:
    """Parse a stored target: `PATH`, `PATH:FIRST[-LAST]` or `PATH::SYMBOL`."""
    path, _, symbol = target.partition("::")
    if path and symbol:
        return Place(path, symbol=symbol)
    match = re.fullmatch(_TARGET, target)
    assert match
    path, first, last = match.groups()
    return Place(path, int(first), int(last or first)) if first else Place(path)


def readings(text: str) -> list[Place]:
    """Return the places that a text may mean, from the most literal to the most likely."""
    bare = re.sub(_FORGE_LINK if text.startswith(("https://", "http://")) else _PREFIX, "", text) or text
    if bare != text and "://" in text:
        from urllib.parse import unquote

        bare = decoded if (decoded := unquote(bare)).isprintable() else bare
    forms = dict.fromkeys((text, bare))
    return list(dict.fromkeys(place for form in forms for place in (Place(form), _parse_suffix(form))))


def _parse_suffix(text: str) -> Place:
    path, _, symbol = text.partition("::")
    if path and symbol:
        return Place(path, symbol=re.sub("::|#", ".", symbol.removesuffix("()")))
    found = (match for suffix in _LINE_SUFFIXES if (match := re.search(rf"(?<=.){suffix}\Z", text)))
    if match := min(found, key=re.Match.start, default=None):
        return Place(text[: match.start()], int(match[1]), int(match[2] or match[1]))
    return Place(text)


def quoted_names(text: str) -> list[str]:
    """Return the identifiers that a text names in backticks. `Cache.get()` names two, and `git push` names none."""
    spans = re.findall(_CODE_SPAN, text[:SEARCHED_CHARACTERS]) if "`" in text else ()
    qualified = (match[1] for span in spans if (match := re.fullmatch(_QUALIFIED, span)))
    names = (name for one in qualified if not re.search(_FILE_NAME, one) for name in re.findall(_NAME, one))
    return [name for name in dict.fromkeys(names) if len(name) >= _MIN_NAME_LENGTH][:_MAX_NAMES]


class Verdict(NamedTuple):
    """Where one citation's code is now in a worktree, and whether it has changed."""

    note: str
    citation: str
    """The citation's target, as it was saved, or `NAMES`."""
    branch: str | None
    """The git branch that the note was saved on."""
    is_current: bool
    """Whether the note has not been superseded."""
    path: str
    """For `NAMES`, the hashes of the names that have left the repository, separated by spaces."""
    first: int | None
    last: int | None
    change: str | None
    """`changed`, `removed` (the code) or `deleted` (the file). None if the note has accepted what is there now."""
    watched: str
    """The paths that the verdict depends on, one a line. A path that ends in a slash means a search of the tree."""
    stamp: str
    """The state of the watched paths when the verdict was reached."""

    @property
    def place(self) -> str:
        """The citation's target under the present file name and line numbers."""
        symbol = self.citation.partition("::")[2] if self.first else None
        return str(Place(self.path, self.first, self.last, symbol))

    @property
    def searched_at(self) -> str | None:
        """For missing code, the commit at which it was last searched for, or "" outside git. Otherwise None."""
        return self.stamp.partition("@")[2] if self.watched and self.watched.endswith("/") else None
