"""Finds the functions, types and constants that a file declares, and the lines of each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile
from typing import Literal

from contextui.source.languages import GO, JAVA, OTHER, PYTHON, RUST, YAML, C, Language
from contextui.source.tree import EDGE, Node, split_lines

MAX_NAME_LENGTH = 500
"""Declarations nested under a longer name are not listed, so that the names' total size stays linear."""

_Scope = Literal["module", "type", "enum", "object", "list", "function"]

_FUNCTION_WORDS = frozenset(("def", "defp", "fn", "fun", "func", "function", "macro_rules"))
_MODULE_WORDS = frozenset(("mod", "module", "namespace"))
_VARIABLE_WORDS = frozenset(("const", "let", "static", "var"))
_VAR = Node("name", "var", 0, 0)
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
    symbols = _indented_symbols(root) if language is OTHER else _declared_symbols(root, language)
    return sorted(symbols, key=lambda symbol: (symbol.first, -symbol.last, len(symbol.name)))


def _declared_symbols(root: Node, language: Language) -> Iterator[Symbol]:
    pending: list[tuple[Sequence[Node], str, _Scope]] = [(root.children, "", "module")]
    while pending:
        nodes, prefix, scope = pending.pop()
        for first, statement in _statements(nodes, scope, language):
            found = _declaration(statement, scope, language) if len(prefix) < MAX_NAME_LENGTH else None
            if found and scope == "list" and f".{prefix}".endswith(f".{found.name}."):
                found = None  # It is the same function, as in `const Name = wrap(function Name() {})`.
            if found and found.is_symbol:
                yield Symbol(prefix + found.name, first, statement[-1].last)
            inner_prefix = f"{prefix}{found.name}." if found else prefix
            pending += [(body, inner_prefix, inner) for body, inner in _bodies(statement, found, scope, language)]


def _statements(nodes: Sequence[Node], scope: _Scope, language: Language) -> Iterator[tuple[int, list[Node]]]:
    """Yield the first line of each statement, with its nodes after any decorators."""
    first, statement, index = 0, list[Node](), 0
    while index < len(nodes):
        node = nodes[index]
        if not statement and (end := _skip_decorator(nodes, index, language)) > index:
            first, index = first or node.line, end
            continue
        index += 1
        continues = node.text == "," and language.is_javascript and _is_next_variable(statement, nodes, index)
        is_separator = continues or node.text == ";" or (node.text == "," and scope in ("object", "list"))
        if not is_separator:
            statement.append(node)
        if statement and (is_separator or index == len(nodes) or _ends_statement(statement, nodes[index], language)):
            yield first or statement[0].line, statement
            first, statement = (nodes[index].line, [_VAR]) if continues else (0, [])


def _is_next_variable(statement: list[Node], nodes: Sequence[Node], index: int) -> bool:
    """Return whether another variable starts at an index, as `b` does in `var a = 1, b = 2`."""
    is_assignment = index + 1 < len(nodes) and nodes[index].kind == "name" and nodes[index + 1].text == "="
    return is_assignment and any(node.text in _VARIABLE_WORDS for node in statement[:2])


def _skip_decorator(nodes: Sequence[Node], index: int, language: Language) -> int:
    """Return the index after the decorator or attribute at an index, if there is one."""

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


def _ends_statement(statement: list[Node], after: Node, language: Language) -> bool:
    """Return whether a statement ends without a semicolon: at a body, or at the end of a preprocessor line."""
    first, node = statement[0], statement[-1]
    if first.text == "#" and not language.is_javascript:
        return after.column is not None
    if node.text != "{" or first.text == "typedef":
        return node.kind == "block"
    if after.kind in ("name", "keyword"):
        return after.text not in ("as", "satisfies", "extends", "from", "for", "if", "in", "else", "or", "and")
    return after.text in ("@", "#", "*", "<", "~")


def _bodies(
    statement: list[Node], found: _Declaration | None, scope: _Scope, language: Language
) -> Iterator[tuple[Sequence[Node], _Scope]]:
    """Yield the nested parts of a statement that may declare something."""
    before, opener = "", ""
    for node in statement:
        if node.kind == "block":
            yield node.children, found.scope if found else scope
        elif node.kind != "brackets" or language is PYTHON:
            opener = node.text if node.text in ("class", "new") else opener
        elif node.text == "{":
            is_body = found and found.scope != "function" and node is statement[-1]
            yield node.children, found.scope if found and is_body else _braces(opener, before, scope, language)
            opener = ""
        elif language is GO and before in ("const", "var", "type"):
            yield from _go_specifications(statement[0], node, scope)
        else:
            yield node.children, "list"
        before = node.text


def _braces(opener: str, before: str, scope: _Scope, language: Language) -> _Scope:
    """Return whether braces in an expression are an anonymous class, an object or a block of code."""
    if not language.is_javascript:
        return "type" if language is JAVA and (opener, before) == ("new", "(") else "function"
    if opener == "class":
        return "type"
    is_value = before in ("=", "default", "return") or (before in ("", ":") and scope in ("object", "list"))
    return "object" if is_value else "function"


def _go_specifications(keyword: Node, group: Node, scope: _Scope) -> Iterator[tuple[Sequence[Node], _Scope]]:
    """Yield each line of `const (...)`, `var (...)` or `type (...)` as if it had its own keyword."""
    for first, statement in _statements(group.children, scope, GO):
        yield [Node("name", keyword.text, first, first), *statement], scope


def _declaration(statement: list[Node], scope: _Scope, language: Language) -> _Declaration | None:
    head = list(takewhile(lambda node: node.text not in ("=", "{", "=>") and node.kind != "block", statement))
    if not head or head[0].text in _NOT_DECLARATIONS:
        return None
    if (special := _SPECIAL.get(language.name)) and (found := special(statement)):
        return found
    rest = statement[len(head) :]
    found = _definition(head, rest, language)
    return found if found or scope == "list" else _UNMARKED[language.name](head, rest, scope)


def _definition(head: list[Node], rest: list[Node], language: Language) -> _Declaration | None:
    """Return the declaration that a word such as `class` or `def` introduces."""
    words = [node for node in head if node.text not in ("*", "!")]
    for index, (word, name) in enumerate(pairwise(words)):
        if word.text in (":", ".", "<") or (word.text == "(" and language is not RUST):
            break
        if word.text not in language.definers or name.kind != "name":
            continue
        if word.text == "type" and not rest and language.is_javascript:
            continue  # It is in a list of imports or exports.
        if language is C and word.text != "class" and any(node.kind == "name" for node in words[index + 2 : index + 3]):
            continue  # As in `struct node *next`, the type is only used here.
        if word.text in _MODULE_WORDS:
            return _Declaration(name.text, "module")
        if word.text == "enum" and language is JAVA:
            return _Declaration(name.text, "enum")
        return _Declaration(name.text, "function" if word.text in _FUNCTION_WORDS else "type")
    return None


def _c_alias(statement: list[Node]) -> _Declaration | None:
    """Return the name that `#define` or `typedef` introduces."""
    match statement:
        case [Node(text="#"), Node(text="define"), name, *_] | [Node(text="typedef"), *_, Node(kind="name") as name]:
            return _Declaration(name.text)
    return None


def _go_method(statement: list[Node]) -> _Declaration | None:
    match statement:
        case [Node(text="func"), Node(text="(") as receiver, Node(kind="name") as name, Node(text="("), *_]:
            types = [node.text for node in receiver.children if node.kind == "name"]
            return _Declaration(".".join((*types[-1:], name.text)))
    return None


def _rust_impl(statement: list[Node]) -> _Declaration | None:
    """Return the type that an `impl` block is for, as a prefix for its methods."""
    if "impl" not in [node.text for node in statement[:2]]:
        return None
    names = [node.text for node in _outside_angles(statement) if node.kind in ("name", "keyword")]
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
    is_function = any(node.text in ("=>", "function", "class") for node in (*head, *rest))
    if scope in ("type", "object"):
        words = list(takewhile(lambda node: node.text not in ("(", "<", ":", "?", "!"), head))
        is_method = len(words) < len(head) and head[len(words)].text in ("(", "<") and bool(rest)
        return _member(words) if words and (scope == "type" or is_function or is_method) else None
    if found := _variable(head, rest, "module" if is_function else scope):
        return found
    if is_function and rest and rest[0].text == "=" and all(node.kind == "name" or node.text == "." for node in head):
        names = [node.text for node in head if node.text not in (".", "module", "exports", "prototype", "this")]
        return _Declaration(".".join(names)) if names else None
    return None


def _member(words: list[Node]) -> _Declaration | None:
    """Return the member that ends a list of modifiers. Its name may be quoted, or private as in `#name`."""
    key = words[-1]
    name = "".join(word.text for word in key.children) if key.kind == "string" else key.text
    mark = "#" if len(words) > 1 and words[-2].text == "#" else ""
    return _Declaration(mark + name) if name.replace("$", "_").isidentifier() else None


def _typed_name(head: list[Node], rest: list[Node], scope: _Scope) -> _Declaration | None:
    """Return the function or field that a statement declares by writing its type first, as in Java and C."""
    if scope == "function" or head[0].text == "#":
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


_SPECIAL = {"c": _c_alias, "go": _go_method, "rust": _rust_impl}
"""For some languages, the function that finds a declaration with a syntax of its own."""

_UNMARKED = {
    "python": _python_variable,
    "javascript": _javascript_name,
    "go": _variable,
    "rust": _variable,
    "java": _typed_name,
    "c": _typed_name,
}
"""For each language, the function that finds a declaration with no word such as `class` or `def`."""


def _indented_symbols(root: Node) -> Iterator[Symbol]:
    """Yield the declarations in a language with no rules of its own. Each runs until the indentation returns."""
    pending: list[tuple[Sequence[Node], str]] = [(root.children, "")]
    while pending:
        nodes, prefix = pending.pop()
        opened: list[tuple[float, str, int]] = []
        last = 0
        for indent, line in (*split_lines(nodes), (-1, [EDGE])):
            while opened and indent <= opened[-1][0] and line[0].text != "{":
                column, name, first = opened.pop()
                yield Symbol(name, first, line[0].last if (line[0].text, indent) == ("end", column) else last)
            outer = f"{opened[-1][1]}." if opened else prefix
            if len(outer) < MAX_NAME_LENGTH and (name := _defined_name(line)):
                opened.append((indent, outer + name, line[0].line))
                outer += f"{name}."
            pending += [(node.children, outer) for node in line if node.text == "{"]
            last = line[-1].last


def _defined_name(line: list[Node]) -> str:
    """Return the name on a line such as `def self.name`, `function Module.name` or a shell's `name() {`."""
    match line:
        case [Node(kind="name") as name, Node(text="(", children=[]), Node(text="{")]:
            return name.text
    words = list(takewhile(lambda node: node.kind == "name" or node.text == ".", line))
    text = " ".join(node.text for node in words).replace(" . ", ".").split()
    return next((name.removeprefix("self.") for word, name in pairwise(text) if word in OTHER.definers), "")
