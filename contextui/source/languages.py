"""What differs between the programming languages that drift detection reads."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

# Precedence levels, loosest first. The levels of the other binary operators lie between CONDITIONAL and UNARY.
SEPARATOR, ASSIGNMENT, CONDITIONAL, UNARY, POSTFIX, ATOM = 0, 1, 2, 20, 30, 40


@dataclass(frozen=True, eq=False)
class Language:
    """The lexical rules, operators and declarations of a language."""

    name: str
    keywords: frozenset[str] = frozenset()
    """The words that do not end an operand, so that a parenthesis after one is not a call."""
    definers: frozenset[str] = frozenset()
    """The words that precede the name of a function or type."""
    infix: Mapping[str, int] = field(default_factory=dict)
    prefix: Mapping[str, int] = field(default_factory=dict)
    postfix: frozenset[str] = frozenset()
    binders: Mapping[str, str] = field(default_factory=dict)
    """For each token that starts a list of variables, the token that ends it, which is then not an operator."""
    comment: str = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
    quote: str = r"[\"']"
    """Matches the start of a string, with its prefix."""
    has_headers: bool = False
    """Whether `if`, `while` and the like require parentheses."""
    has_generics: bool = False
    """Whether `<` and `>` can be brackets."""
    ends_at_newline: bool = False
    has_jsx: bool = False
    import_word: str = ""
    """The word that starts an import, if the order of imports means nothing and formatters sort them."""

    @property
    def is_javascript(self) -> bool:
        """Whether this is JavaScript or TypeScript."""
        return self.name == "javascript"


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _levels(*rows: str) -> dict[str, int]:
    """Return the precedence of each operator, given rows that start at ASSIGNMENT and bind ever tighter."""
    return {operator: level for level, row in enumerate(rows, ASSIGNMENT) for operator in row.split()}


_ASSIGN = "= += -= *= /= %= &= |= ^= <<= >>= >>>= **= //= @= &&= ||= ??= &^= := =>"
_SIGNS = dict.fromkeys(_words("+ - ! ~ * & ^ ++ -- <-"), UNARY)
_MEMBER = dict.fromkeys((".", "?.", "::"), POSTFIX)
_C_ROWS = ("? :", "|| ??", "&&", "|", "^", "&", "== != === !==", "< > <= >= instanceof in as satisfies", "<< >> >>>")
_C_INFIX = _levels(_ASSIGN, *_C_ROWS, "+ -", "* / %") | _MEMBER
_COMPARE = "== != < > <= >="
_PYTHON_INFIX = _levels(
    _ASSIGN, "if else", "or", "and", "", f"{_COMPARE} in is not", "|", "^", "&", "<< >>", "+ -", "* / // % @"
)

PYTHON = Language(
    "python",
    keywords=_words(
        "and as assert async await class def del elif else except finally for from if import in is lambda not or"
        " raise return try while with yield"
    ),
    definers=_words("def class type"),
    infix=_PYTHON_INFIX | _MEMBER | {"**": UNARY + 1},
    prefix=_SIGNS | {"not": _PYTHON_INFIX["and"] + 1, "await": UNARY + 2, "lambda": ASSIGNMENT, "yield": ASSIGNMENT},
    binders={"for": "in", "lambda": ":"},
    comment=r"\#[^\n]*",
    quote=r"(?i:[rbuft]{0,2})(?:\"{3}|'{3}|[\"'])",
)
TYPESCRIPT = Language(
    "javascript",
    keywords=_words(
        "as await case default delete do else extends implements in instanceof keyof new of return satisfies throw"
        " typeof void yield"
    ),
    definers=_words("function class interface enum type namespace module"),
    infix=_C_INFIX | {"**": UNARY - 1},
    prefix=_SIGNS
    | dict.fromkeys(_words("await delete keyof typeof void"), UNARY)
    | {"new": POSTFIX, "yield": ASSIGNMENT, "...": ASSIGNMENT},
    postfix=_words("++ -- !"),
    quote=r"[\"'`]",
    has_headers=True,
    has_generics=True,
    ends_at_newline=True,
)
JAVASCRIPT = replace(TYPESCRIPT, has_jsx=True)
GO = Language(
    "go",
    keywords=_words("case defer else for go if range return switch"),
    definers=_words("func type"),
    infix=_levels(f"{_ASSIGN} <-", "", "||", "&&", _COMPARE, "+ - | ^", "* / % << >> & &^") | _MEMBER,
    prefix=_SIGNS,
    postfix=_words("++ --"),
    quote=r"[\"'`]",
    ends_at_newline=True,
    import_word="import",
)
RUST = Language(
    "rust",
    keywords=_words("as break else for if in let match move mut return where while"),
    definers=_words("fn struct enum union trait type mod macro_rules"),
    infix=_levels(_ASSIGN, ".. ..=", "||", "&&", _COMPARE, "|", "^", "&", "<< >>", "+ -", "* / %", "as") | _MEMBER,
    prefix=_SIGNS | {"&&": UNARY, "mut": UNARY, "..": CONDITIONAL, "..=": CONDITIONAL},
    postfix=_words("? !"),
    binders={"for": "in", "|": "|"},
    # The scanner finds the end of a block comment, since they nest.
    comment=r"//[^\n]*|/\*",
    quote=r"[bc]?r\#{0,255}\"|[bc]?\"|b?'(?=\\|[^']')",
    has_generics=True,
    import_word="use",
)
JAVA = Language(
    "java",
    keywords=_words("assert case do else extends implements instanceof new return throw throws yield"),
    definers=_words("class interface enum record"),
    infix=_C_INFIX | {"->": ASSIGNMENT},
    # The parenthesis is that of a cast.
    prefix=_SIGNS | {"new": POSTFIX, "(": UNARY},
    postfix=_words("++ --"),
    quote=r"\"{3}|[\"']",
    has_headers=True,
    has_generics=True,
    import_word="import",
)
C = replace(
    JAVA,
    name="c",
    definers=_words("class interface enum record struct union namespace"),
    infix=_C_INFIX | {"->": POSTFIX},
    quote=r"(?:@\$?|\$@)\"|R\"\w{0,16}\(|\"{3}|[\"']",
    import_word="",
)
"""C, C++ and C#."""
OTHER = Language(
    "other",
    definers=_words("class def defmodule defp enum fn fun func function interface module object protocol struct trait"),
    comment="(?!)",
    quote="(?!)",
)
"""A language whose comments and strings Pygments finds."""
YAML = replace(OTHER, name="yaml", definers=frozenset())

_SUFFIXES = {
    PYTHON: "py pyi pyw bzl",
    JAVASCRIPT: "js jsx mjs cjs tsx json jsonc json5",
    TYPESCRIPT: "ts mts cts",
    GO: "go",
    RUST: "rs",
    JAVA: "java",
    C: "c h cc cpp cxx hh hpp hxx cs",
    YAML: "yaml yml",
}
_BY_SUFFIX = {f".{suffix}": language for language, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}


def language_of(path: str) -> Language:
    """Return the language that a file's name implies."""
    return _BY_SUFFIX.get(PurePosixPath(path).suffix.lower(), OTHER)
