"""Reads source code into a tree of tokens, nested by brackets, with no comments and one spelling for each literal.

Hashes of the tokens are compared across machines, so the main languages are scanned here and not by a library whose
output changes between versions. Any text gives a tree, in linear time and without recursion.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache, partial

from contextui.source.languages import GO, JAVA, OTHER, PYTHON, RUST, YAML, C, Language
from contextui.source.tree import EDGE, Kind, Node

_HEADER_WORDS = frozenset(("if", "for", "while", "switch", "catch", "synchronized"))
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_CONTINUING_WORDS = frozenset(("as", "extends", "from", "implements", "in", "instanceof", "of", "satisfies"))
_STARTING_OPERATORS = frozenset(("@", "++", "--", "!", "~"))
_TYPE_OPERATORS = frozenset((".", ",", "::", ":", "?", "&", "|", "*", "+", "=", "->", "=>"))

_NUMBER = (
    r"0[xX][\w.]*+(?:(?<=[pP])[-+]\w+)?"
    r"|(?:\d[\d_]*+(?:'\d{3}\b)*+(?:\.(?:\d[\d_]*+|(?![\w.])|(?=[eE][-+]?\d|[fFjJ]\b)))?|(?<![\w.)\]])\.\d[\d_]*+)"
    r"(?:[eE][-+]\d)?\w*"
)
# In Rust, a dot before a digit selects a field of a tuple.
_RUST_NUMBER = rf"(?<=[^.]\.)\d+|(?!\.)(?:{_NUMBER})"
_OPERATOR = r"\.\.[.=]?|::|[-=]>|\+\+|--|[=!]==|(?:\*\*|//|<<|>>>?|&&|\|\||\?\?|[-+*/%&|^<>=!:@])=?|\S"
_OWN_OPERATORS = {"go": r"<-|&\^=?|", "javascript": r"\?\.(?!\d)|"}
_DECIMAL = re.compile(r"(?=\.?\d)(\d*)(?:(\.)(\d*))?(?:e\+?(-?)0*(\d+))?(.*)")
_REGEX = re.compile(r"/(?:[^/\\\[\n]|\\.|\[(?:[^\]\\\n]|\\.)*+\]?)*+/?\w*")
_COMMENT_EDGE = re.compile(r"/\*|\*/|\Z")
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)", re.DOTALL)
_UNESCAPED = {"'": "'", '"': '"', "`": "`", "n": "\n", "\n": ""}
# The length is bounded because joining two strings splits the last word again.
_WORD = re.compile(r"\S{1,200}\s{0,200}|\s{1,200}")
_INDENT = re.compile(r"[ \t]*")
# The lookahead excludes type parameters, as in `<T,>(x) => x` and `<T>(x: T) => T`.
_ELEMENT = re.compile(r"<(?![\w$]++(?:\s*+[,=]|\s++extends\s|>\((?:\)\s*+(?:=>|:)|\w++\??:)))(?=[^\W\d]|>|\s++>)")
_TAG = re.compile(r"\s+|//[^\n]*|/\*.*?(?:\*/|\Z)|(?P<part>/\s*+>|\"[^\"]*\"?|'[^']*'?|[\w$.:-]+|.)", re.DOTALL)
_CHILD = re.compile(r"\s+|(?P<part></[^>]*>?|[<{]|[^\s<{]+)")


@dataclass(slots=True)
class _Frame:
    """A node that is still open, and the method that reads its contents."""

    node: Node
    children: list[Node]
    read: Callable[[], None]
    open_angles: int = 0


@cache
def _code_pattern(language: Language) -> re.Pattern[str]:
    directive = r"//go:[^\n]*" if language is GO else "(?!)"
    operator = _OWN_OPERATORS.get(language.name, "")
    number = _RUST_NUMBER if language is RUST else _NUMBER
    return re.compile(
        rf"[^\S\n]*+(?:(?P<newline>\n\s*)|(?P<directive>{directive})|(?P<comment>{language.comment}|\\\n|\Z)"
        rf"|(?P<quote>{language.quote})|(?P<name>(?:[^\W\d]|\$)[\w$]*)|(?P<open>[(\[{{])|(?P<close>[)\]}}])"
        rf"|(?P<number>{number})|(?P<operator>{operator}{_OPERATOR}))",
        re.DOTALL,
    )


@lru_cache
def _string_pattern(closer: str, field: str) -> re.Pattern[str]:
    """Return a pattern for the next part of a string: its end, the start of an expression, or text within one line."""
    doubled = r"\{\{|\}\}|" if field == "{" and closer != "}" else ""
    return re.compile(
        rf"(?P<doubled>{doubled}(?!))|(?P<end>{re.escape(closer)})|(?P<field>{re.escape(field) or '(?!)'})"
        r"|(?P<escape>\\(?:N\{[\w -]*+\}|[xuU][0-9a-fA-F]{2,8}|[^{}]))|[^\n\\\"'`${})]+|.",
        re.DOTALL,
    )


def _quoting(opening: str, language: Language) -> tuple[str, str, str, bool]:
    """Return a string's opening token, what closes it, what starts an expression in it, and whether it is raw."""
    quote = opening.lstrip("rbcuftRBUFT#@$")
    prefix = opening.removesuffix(quote).lower()
    if language is PYTHON:
        return prefix.strip("ruf") + '"', quote, "{" if "f" in prefix or "t" in prefix else "", "r" in prefix
    if language.is_javascript:
        return '"', quote, "${" if quote == "`" else "", False
    closer = f'){quote[1:-1]}"' if quote[-1] == "(" else quote + "#" * prefix.count("#")
    is_raw = "r" in prefix or "@" in prefix or quote == "`"
    return prefix.strip("r#@") + ("'" if quote == "'" else '"'), closer, "", is_raw


def _number(text: str, language: Language) -> str:
    """Return one spelling for a number. Only in JavaScript, which has no integer type, is `1.0` the same as `1`."""
    text = text.lower().replace("_", "").replace("'", "")
    if text.isdigit() or not (match := _DECIMAL.fullmatch(text)):
        return text
    whole, point, fraction, sign, exponent, suffix = match.groups("")
    fraction = fraction.rstrip("0") or ("0" if point and not exponent and not language.is_javascript else "")
    return f"{whole or 0}{fraction and '.'}{fraction}{exponent and 'e'}{sign}{exponent}{suffix}"


def _unescape(match: re.Match[str]) -> str:
    return _UNESCAPED.get(match[1], match[0].lower() if len(match[1]) > 1 else match[0])


class Scanner:
    """Builds the tree for one file. Pass it each part of the file in order, and then call `finish`."""

    def __init__(self, language: Language) -> None:
        self._language = language
        self._pattern = _code_pattern(language)
        self._text, self._position, self._line = "", 0, 1
        self._column: int | None = 0
        self._frames: list[_Frame] = []
        self._enter(Node("block", "", 1, 1), self._code)

    def read(self, text: str) -> None:
        """Scan code."""
        self._text, self._position = text, 0
        while self._position < len(text):
            self._frames[-1].read()

    def add_string(self, quote: str, content: str) -> None:
        """Add a string that another lexer found."""
        self._open("string", quote, self._code)
        for line in content.splitlines(keepends=True):
            self._add_text(_ESCAPE.sub(_unescape, line))
            self._line += line.endswith("\n")
        self._close(quote)

    def add_number(self, text: str) -> None:
        """Add a number that another lexer found. Other digits keep their spelling, as they may be a version."""
        self._add("number", _number(text, self._language))
        self._line += text.count("\n")

    def finish(self) -> Node:
        """Close whatever is still open, and return the root."""
        while len(self._frames) > 1:
            self._close("")
        return self._frames[0].node

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str]:
        match = pattern.match(self._text, self._position)
        assert match, "each pattern accepts any character"
        self._position = match.end()
        return match

    def _previous(self) -> Node:
        frame = self._frames[-1]
        return frame.children[-1] if frame.children else EDGE

    def _add(self, kind: Kind, text: str, ends_operand: bool = True) -> Node:
        node = Node(kind, text, self._line, self._line, column=self._column, ends_operand=ends_operand)
        self._column = None
        self._frames[-1].children.append(node)
        return node

    def _enter(self, node: Node, read: Callable[[], None]) -> None:
        node.children = children = node.children or []
        self._frames.append(_Frame(node, children, read))

    def _open(self, kind: Kind, text: str, read: Callable[[], None], ends_operand: bool = True) -> None:
        self._enter(self._add(kind, text, ends_operand), read)

    def _close(self, closer: str) -> None:
        frame = self._frames.pop()
        frame.node.closer = closer
        frame.node.last = self._line if closer or not frame.children else frame.children[-1].last
        if closer:
            self._column = None

    def _code(self) -> None:
        match = self._take(self._pattern)
        kind = match.lastgroup or ""
        text = match[kind]
        if kind == "newline":
            self._line += text.count("\n")
            self._column = len(text.rpartition("\n")[2].expandtabs())
        elif kind == "comment":
            self._skip_comment(text)
        elif kind == "close":
            self._close_bracket(text)
        else:
            if self._column is not None and self._language.ends_at_newline and self._starts_statement(kind, text):
                self._frames[-1].children.append(self._previous().semicolon())
                self._frames[-1].open_angles = 0
            self._token(kind, text)

    def _token(self, kind: str, text: str) -> None:
        if kind == "name":
            self._name(text)
        elif kind == "operator":
            self._operator(text)
        elif kind == "open":
            before = self._previous()
            is_header = text == "(" and self._language.has_headers and before.kind == "keyword"
            self._open("brackets", text, self._code, not (is_header and before.text in _HEADER_WORDS))
        elif kind == "quote":
            self._open_string(text)
        elif kind == "number":
            self._add("number", text if self._language in (OTHER, YAML) else _number(text, self._language))
        else:
            self._add("text", " ".join(text.split()))

    def _skip_comment(self, text: str) -> None:
        start, depth = self._position, int(text == "/*" and self._language is RUST)
        while depth and (edge := _COMMENT_EDGE.search(self._text, self._position)):
            self._position = edge.end()
            depth += 1 if edge[0] == "/*" else -1
        self._line += text.count("\n") + self._text.count("\n", start, self._position)

    def _starts_statement(self, kind: str, text: str) -> bool:
        """Return whether the line break before a token stands for a semicolon."""
        before = self._previous()
        if not before.ends_operand and before.text not in ("return", "void"):
            return False
        if self._language is GO:
            return True
        if self._frames[-1].node.text not in ("", "{"):
            return False
        if kind == "open":
            return text != "{" and before.closer == "}"
        return text in _STARTING_OPERATORS or text == "#" if kind == "operator" else text not in _CONTINUING_WORDS

    def _name(self, text: str) -> None:
        language = self._language
        if language is PYTHON and text in ("def", "class") and self._column is not None:
            # These cannot be inside brackets, so a bracket that was left open does not hide the rest of the file.
            while len(self._frames) > 1:
                self._close("")
        is_reserved = text in language.keywords or (language.has_headers and text in _HEADER_WORDS)
        is_keyword = is_reserved and self._previous().text not in (".", "?.")
        self._add("keyword" if is_keyword else "name", text, not is_keyword)

    def _operator(self, text: str) -> None:
        frame, follows_operand = self._frames[-1], self._previous().ends_operand
        start = self._position - len(text)
        if self._language.is_javascript and not follows_operand and text[0] == "/":
            self._position = start
            self._add("text", self._take(_REGEX)[0])
        elif self._language.has_jsx and not follows_operand and _ELEMENT.match(self._text, start):
            self._open("element", "<", self._tag)
        elif text[0] == ":" and frame.node.text == "${" and self._language is PYTHON:
            self._position = start
            frame.read = partial(self._string, "}", "{", False)
        elif text[0] == ">" and frame.open_angles >= text.count(">") and not self._is_comparison(text, start):
            self._position = start + 1
            frame.open_angles -= 1
            self._add("operator", ">")
        else:
            if text == "<" and self._language.has_generics:
                frame.open_angles += 1
            elif text not in _TYPE_OPERATORS and text != "'":
                frame.open_angles = 0
            self._add("operator", text, follows_operand and text in self._language.postfix)

    def _is_comparison(self, operator: str, start: int) -> bool:
        """Return whether an operator is `>=`, as opposed to the end of type arguments in `List<T>= ...`."""
        return operator == ">=" and self._text[start - 1] == " "

    def _close_bracket(self, text: str) -> None:
        while text == "}" and self._frames[-1].node.text in ("(", "["):
            self._close("")
        if _CLOSERS.get(self._frames[-1].node.text[-1:]) == text:
            self._close(text)
        else:
            self._add("operator", text)

    def _open_string(self, opening: str) -> None:
        language, before = self._language, self._previous()
        text, closer, field, is_raw = _quoting(opening, language)
        read = partial(self._string, closer, field, is_raw)
        is_same_statement = self._column is None or len(self._frames) > 1 or language is C
        if language in (PYTHON, C) and before.kind == "string" and before.text == text and is_same_statement:
            self._column = None
            self._enter(before, read)
        else:
            self._open("string", text, read)

    def _string(self, closer: str, field: str, is_raw: bool) -> None:
        match = self._take(_string_pattern(closer, field))
        kind, text = match.lastgroup, match[0]
        if kind == "end":
            self._close("}" if closer == "}" else self._frames[-1].node.text[-1])
        elif kind == "field":
            self._open("brackets", "${", self._code)
        elif text == "\n" and closer in ("'", '"') and not self._can_span_lines(is_raw):
            self._position -= 1
            self._close("")
        elif is_raw and kind == "escape" and self._language is not PYTHON:
            self._position = match.start() + 1
            self._add_text("\\\\")
        else:
            self._string_text(text[0] if kind == "doubled" else text, is_raw)

    def _can_span_lines(self, is_raw: bool) -> bool:
        return self._language is RUST or (self._language is C and is_raw)

    def _string_text(self, text: str, is_raw: bool) -> None:
        if text[0] == "\\":
            self._add_text(text.replace("\\", "\\\\") if is_raw else _ESCAPE.sub(_unescape, text))
        else:
            self._add_text(text)
        if text[-1] == "\n":
            self._line += 1
            # Indentation is not part of a Java text block, or of a Rust string after a backslash.
            if self._language is JAVA or (self._language is RUST and text != "\n"):
                self._take(_INDENT)

    def _add_text(self, text: str) -> None:
        """Add to a string. Each word is a node, so that it has a line, however the string was wrapped."""
        children, line = self._frames[-1].children, self._line
        if children and children[-1].kind == "text":
            before = children.pop()
            text, line = before.text + text, before.line
        for word in _WORD.findall(text):
            children.append(Node("text", word, line, self._line))
            line = self._line

    def _tag(self) -> None:
        """Read part of a JSX element's opening tag."""
        match, frame = self._take(_TAG), self._frames[-1]
        part = match["part"] or " "
        if part[0] in "\"'":
            self.add_string('"', part[1:-1].replace("&quot;", '"').replace("&apos;", "'"))
            return
        self._line += match[0].count("\n")
        if part == "{":
            self._open("brackets", "{", self._code)
        elif part == ">" and not frame.open_angles:
            frame.read = self._element_child
            self._add("text", ">")
        elif part[0] == "/" and part[-1] == ">":
            self._close("/>")
        elif part != " ":
            frame.open_angles += (part == "<") - (part == ">")
            self._add("text", part)

    def _element_child(self) -> None:
        match = self._take(_CHILD)
        part = match["part"] or ""
        self._line += match[0].count("\n")
        if part.startswith("</"):
            self._close("/>")
        elif part == "<":
            self._open("element", "<", self._tag)
        elif part == "{":
            self._open("brackets", "{", self._code)
        elif part:
            self._add("text", part)
