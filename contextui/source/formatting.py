"""Removes what formatters change besides white space, such as trailing commas and the order of imports.

The result need not be valid code. It only has to be the same for code that means the same, and different for code that
does not.
"""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby, pairwise

from contextui.source.languages import JAVA, PYTHON, RUST, Language
from contextui.source.parentheses import remove_parentheses
from contextui.source.tree import EDGE, Node, flatten, neighbours

_AROUND_TUPLE = frozenset(("=", ";", ":", "in"))
_MODIFIER = re.compile("abstract|default|final|native|private|protected|public|static|synchronized|transient|volatile")


def remove_formatting(root: Node, language: Language) -> None:
    """Empty the text of each node that a formatter could add or remove."""
    parents = [(EDGE, root)]
    for _, parent in parents:
        if language.import_word and parent.kind != "string":
            _sort_imports(parent, language.import_word)
        parents.extend(pair for pair in pairwise((EDGE, *parent.children)) if pair[1].children)
    # Children come first, since whether parentheses are needed depends on what is left inside them.
    for before, parent in reversed(parents):
        if parent.kind == "element":
            _remove_jsx_spaces(parent)
        elif parent.kind != "string":
            _remove_trailing_comma(before, parent, language)
            if rules := _RULES.get(language.name):
                rules(parent)
            if language.infix:
                remove_parentheses(parent, language)
            if language.ends_at_newline or language is JAVA:
                _remove_semicolons(parent)


def _sort_imports(parent: Node, word: str) -> None:
    """Replace each run of import statements with its sorted paths, which take the lines of the originals."""
    if not any(node.text == word for node in parent.children):
        return
    children: list[Node] = []
    for is_import, run in groupby(_split(parent.children), partial(_is_import, word)):
        statements = list(run)
        if not is_import:
            children += (node for statement in statements for node in statement)
            continue
        paths = [path for statement in statements for path in _import_paths(statement)]
        for (_, line), (texts, _) in zip(paths, sorted(paths), strict=True):
            children += (Node("text", text, line, line) for text in texts)
    parent.children = children


def _is_import(word: str, statement: Sequence[Node]) -> bool:
    return any(node.text == word and after.text != "<" for node, after in pairwise(statement))


def _split(nodes: Sequence[Node]) -> Iterator[Sequence[Node]]:
    """Yield the runs of nodes that end with a semicolon, a body, or an inner attribute such as `#![allow]`."""
    start = 0
    for end, (before, node, after) in enumerate(neighbours(nodes), 1):
        is_closed = (node.text == "{" and after.text != ";") or (before.text, node.text) == ("!", "[")
        if is_closed or node.text == ";" or after is EDGE:
            yield nodes[start:end]
            start = end


def _import_paths(statement: Sequence[Node]) -> Iterator[tuple[list[str], int]]:
    """Yield the tokens and the line of an import, or of each one in Go's parentheses.

    The names in Rust's braces are sorted as words, which loses how they nest but keeps every name.
    """
    if len(statement) > 1 and statement[1].text == "(":
        parts = [[statement[0], *part] for part in _split(statement[1].children)]
    else:
        parts = [list(statement)]
    for part in parts:
        texts: list[str] = []
        for node in part:
            inner = [token.text for token in flatten([node]) if token.text not in ("{", "}", ",", ";")]
            texts += sorted(inner) if node.text == "{" else inner
        yield texts, part[min(1, len(part) - 1)].line


def _remove_trailing_comma(before: Node, parent: Node, language: Language) -> None:
    """Remove a comma before a closing bracket, unless it makes a tuple of one item."""
    children = parent.children
    if not children or not children[-1].is_operator(","):
        return
    if language is PYTHON and parent.text == "[":
        may_be_tuple = before.ends_operand
    else:
        is_list = before.ends_operand or before.text in ("import", "with")
        may_be_tuple = language in (PYTHON, RUST) and parent.text == "(" and not is_list
    if not may_be_tuple or any(node.is_operator(",") for node in children[:-1]):
        children[-1].remove()


def _remove_semicolons(parent: Node) -> None:
    """Remove semicolons, except in a `for` header, as the body of an `if` or `for`, and after an early `return`."""
    if parent.text == "(" and not parent.ends_operand:
        return
    earlier = EDGE
    for before, node, after in neighbours(parent.children):
        is_empty_body = earlier.kind == "keyword" and earlier.text in ("if", "for") and before.text == "("
        if node.is_operator(";") and not is_empty_body and (before.text != "return" or after is EDGE):
            node.remove()
        earlier = before


def _remove_jsx_spaces(element: Node) -> None:
    """Remove `{" "}`, which a formatter writes for a space at the end of a line, and braces around a comment."""
    for node in element.children:
        if node.text == "{" and all([word.text for word in one.children] == [" "] for one in node.children):
            node.remove()


def _python(parent: Node) -> None:
    """Remove docstrings, the empty parentheses of a class, and the trailing comma of a bare tuple of several items."""
    earlier, commas = EDGE, 0
    for before, node, after in neighbours(parent.children) if parent.kind == "block" else ():
        commas = 0 if node.text in _AROUND_TUPLE else commas + (node.text == ",")
        is_trailing_comma = node.text == "," and commas > 1 and after.text in _AROUND_TUPLE
        if node.kind == "string" and after.text == ";" and _is_docstring(before, node):
            node.remove()
            after.remove()
        elif is_trailing_comma or (earlier.text == "class" and node.text == "(" and not node.children):
            node.remove()
        earlier = before


def _is_docstring(before: Node, string: Node) -> bool:
    starts_statement = before.text in ("", ";") or before.kind == "block"
    return starts_statement and all(word.kind == "text" for word in string.children)


def _javascript(parent: Node) -> None:
    """Remove the quotes of keys, a union's leading bar, the `()` of `new X()`, and the separators of members."""
    is_constructing = False
    for before, node, after in neighbours(parent.children):
        if node.kind == "string" and parent.text == "{" and _is_key(before, node, after):
            node.unwrap()
        elif node.text == "," and after.text != ">" and parent.text in ("", "{"):
            # The members of an interface may be separated by either.
            node.text = ";"
        elif _is_optional_in_type(before, node, after) or (is_constructing and node.text == "(" and not node.children):
            node.remove()
        is_constructing = node.text == "new" or (is_constructing and (node.kind == "name" or node.text == "."))


def _is_key(before: Node, string: Node, after: Node) -> bool:
    starts_member = before is EDGE or before.text in (";", "readonly")
    return starts_member and len(string.children) == 1 and after.text in (":", "?", "(", "=")


def _is_optional_in_type(before: Node, node: Node, after: Node) -> bool:
    return (node.text in ("|", "&") and not before.ends_operand) or (node.text == "," and after.text == ">")


def _rust(parent: Node) -> None:
    """Remove the braces around a lone expression in a match arm or closure, and optional commas and semicolons."""
    has_arms = any(node.is_operator("=>") for node in parent.children)
    is_jump = False
    for before, node, after in neighbours(parent.children):
        if node.text == "," and (has_arms or after.text in (">", "{", ";", "|", "||", "=")):
            node.remove()
        elif node.text == ";":
            node.text = "" if is_jump and after is EDGE else ";"
            is_jump = False
        elif (before.text, node.text) == ("<", "<"):
            # A line break may part the two in `List<<T as Trait>::Item>`.
            before.text, node.text = "<<", ""
        elif node.text in ("return", "break", "continue"):
            is_jump = True
        elif node.text == "{" and before.text in ("=>", "|", "||") and _is_expression(node):
            node.unwrap()


def _is_expression(braces: Node) -> bool:
    return bool(braces.children) and not any(node.is_operator(";") for node in braces.children)


def _java(parent: Node) -> None:
    """Sort each run of modifiers, and remove the comma after an enum's last constant."""
    for node, after in pairwise(parent.children):
        if (node.text, after.text) == (",", ";"):
            node.remove()
    for is_modifier, run in groupby(parent.children, lambda node: bool(_MODIFIER.fullmatch(node.text))):
        nodes = list(run) if is_modifier else []
        for node, text in zip(nodes, sorted(node.text for node in nodes), strict=True):
            node.text = text


_RULES = {"python": _python, "javascript": _javascript, "rust": _rust, "java": _java}
