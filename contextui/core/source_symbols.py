"""Finds the functions, types and constants that a file declares, and the lines of each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile
from typing import Literal

from contextui.core.source_languages import GO, JAVA, OTHER, PYTHON, RUST, YAML, C, Language
from contextui.core.source_scanner import Node

MAX_NAME_LENGTH = 500
"""Declarations nested under a longer name are not listed, so that the names' total size stays linear."""

_Scope = Literal["module", "type", "enum", "object", "function"]

_FUNCTION_WORDS = frozenset(("def", "defp", "fn", "fun", "func", "function", "macro_rules"))
_MODULE_WORDS = frozenset(("mod", "module", "namespace"))
_VARIABLE_WORDS = frozenset(("const", "let", "static", "var"))
_BEFORE_OBJECT = frozenset(("", "=", ",", ":", "default", "return"))
_NOT_DECLARATIONS = frozenset(("import", "package", "use", "using"))


@dataclass(frozen=True, slots=True)
class Symbol:
    """A declaration, with its decorators and attributes."""

    name: str
    """The name after those of the enclosing declarations, such as `Class.method`."""
    first: int
    last: int


@dataclass(frozen=True, slots=True)
class _Declaration:
    name: str
    scope: _Scope = "function"
    """What the declaration's body is."""
    is_symbol: bool = True


def find_symbols(root: Node, language: Language) -> list[Symbol]:
    """Return the declarations in order, each before those inside it."""
    if language is YAML:
        return []
    if language is OTHER:
        return _indented_symbols(root)
    symbols = []
    pending: list[tuple[Sequence[Node], str, _Scope]] = [(root.children, "", "module")]
    while pending:
        nodes, prefix, scope = pending.pop()
        for first, statement in _statements(nodes, scope, language):
            found = _declaration(statement, scope, language) if len(prefix) < MAX_NAME_LENGTH else None
            if found and found.is_symbol:
                symbols.append(Symbol(prefix + found.name, first, statement[-1].last))
            inner_prefix = f"{prefix}{found.name}." if found else prefix
            pending += [(body, inner_prefix, inner) for body, inner in _bodies(statement, found, scope, language)]
    return sorted(symbols, key=lambda symbol: (symbol.first, -symbol.last))


def _statements(nodes: Sequence[Node], scope: _Scope, language: Language) -> Iterator[tuple[int, list[Node]]]:
    """Yield the first line of each statement, with its nodes after any decorators."""
    first, statement, index = 0, list[Node](), 0
    while index < len(nodes):
        node = nodes[index]
        if not statement and (end := _skip_decorator(nodes, index, language)) > index:
            first, index = first or node.line, end
            continue
        index += 1
        is_separator = node.text == ";" or (node.text == "," and scope == "object")
        if not is_separator:
            statement.append(node)
        if statement and (is_separator or index == len(nodes) or _ends_statement(node, nodes[index])):
            yield first or statement[0].line, statement
            first, statement = 0, []


def _skip_decorator(nodes: Sequence[Node], index: int, language: Language) -> int:
    """Return the index after the decorator, attribute or preprocessor line at an index, if there is one."""

    def text(at: int) -> str:
        return nodes[at].text if at < len(nodes) else ";"

    if text(index) == "#" and text(index + 1) == "[":
        return index + 2
    if text(index) != "@" or text(index + 1) == "interface":
        return index
    index += 2
    while text(index) == "." or (language is PYTHON and text(index) != ";"):
        index += 2 if text(index) == "." else 1
    return index + (text(index) == "(")


def _ends_statement(node: Node, after: Node) -> bool:
    """Return whether a node is a body or an inner attribute that ends its statement without a semicolon."""
    if node.kind == "block":
        return True
    if node.text == "[":
        return after.text == "#" or (after.column is not None and after.kind == "name")
    if node.text != "{":
        return False
    if after.kind in ("name", "keyword"):
        return after.text not in ("as", "satisfies", "extends", "from", "for", "if", "in", "else", "or", "and")
    return after.text in ("@", "#", "*", "<", "~")


def _bodies(
    statement: list[Node], found: _Declaration | None, scope: _Scope, language: Language
) -> Iterator[tuple[Sequence[Node], _Scope]]:
    """Yield the nested parts of a statement that may declare something."""
    before = ""
    for node in statement:
        if node.kind == "block":
            yield node.children, found.scope if found else scope
        elif node.kind == "brackets" and language is not PYTHON and node.children:
            if found and node is statement[-1] and node.text == "{" and found.scope != "function":
                yield node.children, found.scope
            elif language.name == "javascript" and node.text == "{" and before in _BEFORE_OBJECT:
                yield node.children, "object"
            elif language is GO and before in ("const", "var", "type") and node.text == "(":
                yield from _go_specifications(statement[0], node, scope)
            else:
                yield node.children, "function"
        before = node.text


def _go_specifications(keyword: Node, group: Node, scope: _Scope) -> Iterator[tuple[Sequence[Node], _Scope]]:
    """Yield each line of `const (...)`, `var (...)` or `type (...)` as if it had its own keyword."""
    for first, statement in _statements(group.children, scope, GO):
        yield [Node("name", keyword.text, first, first), *statement], scope


def _declaration(statement: list[Node], scope: _Scope, language: Language) -> _Declaration | None:
    head = list(takewhile(lambda node: node.text not in ("=", "{", "=>") and node.kind != "block", statement))
    if not head or head[0].text in _NOT_DECLARATIONS:
        return None
    if language is GO and (method := _go_method(head)):
        return method
    if language is RUST and (block := _rust_impl(head)):
        return block
    return _definition(head, language) or _UNMARKED[language.name](head, statement[len(head) :], scope)


def _definition(head: list[Node], language: Language) -> _Declaration | None:
    """Return the declaration that a word such as `class` or `def` introduces."""
    words = [node for node in head if node.text not in ("*", "!")]
    for index, (word, name) in enumerate(pairwise(words)):
        if word.text in (":", ".", "<") or (word.text == "(" and language is not RUST):
            break
        if word.text not in language.definers or name.kind == "operator" or not name.text.isidentifier():
            continue
        if language is C and word.text != "class" and any(node.kind == "name" for node in words[index + 2 : index + 3]):
            continue  # As in `struct node *next`, the type is only used here.
        if word.text in _MODULE_WORDS:
            return _Declaration(name.text, "module")
        if word.text == "enum" and language is JAVA:
            return _Declaration(name.text, "enum")
        return _Declaration(name.text, "function" if word.text in _FUNCTION_WORDS else "type")
    return None


def _go_method(head: list[Node]) -> _Declaration | None:
    match head:
        case [Node(text="func"), Node(text="(") as receiver, Node(kind="name") as name, Node(text="("), *_]:
            types = [node.text for node in receiver.children if node.kind == "name"]
            return _Declaration(".".join((*types[-1:], name.text)))
    return None


def _rust_impl(head: list[Node]) -> _Declaration | None:
    """Return the type that an `impl` block is for, as a prefix for its methods."""
    if "impl" not in [node.text for node in head[:2]]:
        return None
    names = [node.text for node in _outside_angles(head) if node.kind in ("name", "keyword")]
    return _Declaration(list(takewhile("where".__ne__, names))[-1], "type", is_symbol=False) if names[1:] else None


def _outside_angles(nodes: list[Node]) -> Iterator[Node]:
    depth = 0
    for node in nodes:
        depth += node.text == "<"
        if not depth:
            yield node
        depth -= bool(depth) and node.text == ">"


def _python_variable(head: list[Node], rest: list[Node], scope: _Scope) -> _Declaration | None:
    is_assigned = head[1].text == ":" if len(head) > 1 else bool(rest) and rest[0].text == "="
    return _Declaration(head[0].text) if is_assigned and head[0].kind == "name" and scope != "function" else None


def _variable(head: list[Node], rest: list[Node], scope: _Scope) -> _Declaration | None:
    """Return the variable that a word such as `const` introduces, unless it is local."""
    for word, name in pairwise(node for node in head if node.text != "mut"):
        if word.text in _VARIABLE_WORDS and name.kind == "name" and scope != "function":
            return _Declaration(name.text)
    return None


def _javascript_name(head: list[Node], rest: list[Node], scope: _Scope) -> _Declaration | None:
    """Return the member, variable or assigned function that a statement declares."""
    is_function = any(node.text in ("=>", "function") for node in (*head, *rest))
    if scope in ("type", "object"):
        words = list(takewhile(lambda node: node.text not in ("(", "<", ":", "?", "!"), head))
        is_method = len(words) < len(head) and head[len(words)].text in ("(", "<") and bool(rest)
        if not words or words[-1].kind not in ("name", "keyword") or not (scope == "type" or is_function or is_method):
            return None
        return _Declaration("".join(node.text for node in words if node.text == "#") + words[-1].text)
    inner: _Scope = "type" if any(node.text == "class" for node in rest[:2]) else "function"
    if found := _variable(head, rest, "module" if is_function else scope):
        return _Declaration(found.name, inner)
    if is_function and rest and rest[0].text == "=" and all(node.kind == "name" or node.text == "." for node in head):
        names = [node.text for node in head if node.text not in (".", "module", "exports", "prototype", "this")]
        return _Declaration(".".join(names)) if names else None
    return None


def _typed_name(head: list[Node], rest: list[Node], scope: _Scope) -> _Declaration | None:
    """Return the function or field that a statement declares by writing its type first, as in Java and C."""
    if scope == "function":
        return None
    nodes = list(_outside_angles(head))
    words = list(takewhile(lambda node: node.text not in ("(", ","), nodes))
    names = [node for node in words if node.kind == "name"]
    # A constructor is the only declaration with no type. An enum's constants look like calls of one.
    is_constructor = scope == "type" and bool(rest) and rest[0].text == "{" and len(words) < len(nodes)
    if len(names) < 2 - is_constructor:
        return None
    is_qualified = len(words) > 2 and words[-2].text == "::"
    return _Declaration(f"{words[-3].text}.{names[-1].text}" if is_qualified else names[-1].text)


_UNMARKED = {
    "python": _python_variable,
    "javascript": _javascript_name,
    "go": _variable,
    "rust": _variable,
    "java": _typed_name,
    "c": _typed_name,
}
"""For each language, the function that finds a declaration with no word such as `class` or `def`."""


def _indented_symbols(root: Node) -> list[Symbol]:
    """Return the declarations in a language with no rules of its own, going by indentation."""
    symbols = []
    pending: list[tuple[Sequence[Node], str]] = [(root.children, "")]
    while pending:
        nodes, prefix = pending.pop()
        opened: list[tuple[int, str, int]] = []
        last = indent = 0
        for node, after in pairwise((*nodes, Node("operator", "", 0, 0, column=-1), root)):
            while opened and node.column is not None and node.column <= opened[-1][0] and node.text != "{":
                column, name, first = opened.pop()
                symbols.append(Symbol(name, first, node.last if (node.text, node.column) == ("end", column) else last))
            if node.column is not None:
                indent = node.column
            outer = f"{opened[-1][1]}." if opened else prefix
            if node.text in OTHER.definers and after.kind == "name" and len(outer) < MAX_NAME_LENGTH:
                opened.append((indent, outer + after.text, node.line))
            elif node.text == "{":
                pending.append((node.children, outer))
            last = node.last
    return sorted(symbols, key=lambda symbol: (symbol.first, -symbol.last))
