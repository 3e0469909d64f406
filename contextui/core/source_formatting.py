"""Removes the punctuation that formatters add and remove, such as trailing commas and redundant parentheses.

A node is removed by emptying its text. The result need not be valid code: it only has to be the same for code that
means the same, and different for code that does not.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from contextui.core.source_languages import (
    ATOM,
    CONDITIONAL,
    JAVA,
    POSTFIX,
    PYTHON,
    RUST,
    SEPARATOR,
    UNARY,
    C,
    Language,
)
from contextui.core.source_scanner import Node

_EDGE = Node("operator", "", 0, 0)
"""Stands for the missing neighbour of a first or last child."""

_ASSOCIATIVE = frozenset(("&&", "||", "??", "and", "or"))
_BEFORE_BARE_LIST = frozenset((";", "=", "return", "for", "in", "del", "with", "import", "yield", "case", "match"))
_AFTER_BARE_LIST = frozenset((";", "=", ":", "in"))


def remove_formatting(root: Node, language: Language) -> None:
    """Empty the text of each node that a formatter could add or remove."""
    parents = [(_EDGE, root)]
    for _, parent in parents:
        parents.extend(pair for pair in pairwise((_EDGE, *parent.children)) if pair[1].children)
    # Children come first, since whether parentheses are needed depends on what is left inside them.
    for before, parent in reversed(parents):
        if parent.kind == "element":
            _remove_jsx_spaces(parent)
        elif parent.kind != "string":
            _remove_trailing_comma(before, parent, language)
            if rules := _RULES.get(language.name):
                rules(parent)
            if language.infix:
                _remove_parentheses(parent, language)
            if language.ends_at_newline or language is JAVA:
                _remove_semicolons(parent)


def _neighbours(nodes: Sequence[Node]) -> Iterator[tuple[Node, Node, Node]]:
    return zip((_EDGE, *nodes), nodes, (*nodes[1:], _EDGE), strict=False)


def _is(node: Node, *operators: str) -> bool:
    return node.kind == "operator" and node.text in operators


def _unwrap(node: Node) -> None:
    node.text = node.closer = ""


def _remove(node: Node) -> None:
    _unwrap(node)
    node.children = ()


def _remove_trailing_comma(before: Node, parent: Node, language: Language) -> None:
    """Remove a comma before a closing bracket, unless it makes a tuple of one item."""
    children = parent.children
    if not children or not _is(children[-1], ","):
        return
    if language is PYTHON and parent.text == "[":
        may_be_tuple = before.ends_operand
    else:
        is_list = before.ends_operand or before.text in ("import", "with")
        may_be_tuple = language in (PYTHON, RUST) and parent.text == "(" and not is_list
    if not may_be_tuple or any(_is(node, ",") for node in children[:-1]):
        children[-1].text = ""


def _remove_semicolons(parent: Node) -> None:
    """Remove semicolons, except in a `for` header, as the body of an `if` or `for`, and after an early `return`."""
    if parent.text == "(" and not parent.ends_operand:
        return
    earlier = _EDGE
    for before, node, after in _neighbours(parent.children):
        is_empty_body = earlier.kind == "keyword" and earlier.text in ("if", "for") and before.text == "("
        if _is(node, ";") and not is_empty_body and (before.text != "return" or after is _EDGE):
            node.text = ""
        earlier = before


def _remove_jsx_spaces(element: Node) -> None:
    """Remove `{" "}`, which a formatter writes for a space at the end of a line, and braces around a comment."""
    for before, node in pairwise(element.children):
        if node.text == "{" and before.text != "=":
            inner = node.children
            if all(one.kind == "string" and [word.text for word in one.children] == [" "] for one in inner):
                _remove(node)


def _python(parent: Node) -> None:
    """Remove docstrings, and the empty parentheses of a class."""
    earlier = _EDGE
    for before, node, after in _neighbours(parent.children):
        starts_statement = parent.kind == "block" and (before.text in ("", ";") or before.kind == "block")
        is_constant = node.kind == "string" and all(word.kind == "text" for word in node.children)
        if starts_statement and is_constant and after.text == ";":
            _remove(node)
            _remove(after)
        elif earlier.text == "class" and node.text == "(" and not node.children:
            _remove(node)
        earlier = before


def _javascript(parent: Node) -> None:
    """Remove the quotes of keys, a union's leading bar, the `()` of `new X()`, and the separators of members."""
    is_constructing = False
    for before, node, after in _neighbours(parent.children):
        if node.kind == "string":
            is_member = parent.text == "{" and (before is _EDGE or before.text in (";", "readonly"))
            if is_member and len(node.children) == 1 and after.text in (":", "?", "(", "="):
                _unwrap(node)
        elif _is(node, ",") and parent.text == "{" and after.text != ">":
            # The members of an interface may be separated by either.
            node.text = ";"
        elif (_is(node, "|", "&") and not before.ends_operand) or (_is(node, ",") and after.text == ">"):
            node.text = ""
        elif is_constructing and node.text == "(" and not node.children:
            _remove(node)
        is_constructing = node.text == "new" or (is_constructing and (node.kind == "name" or node.text == "."))


def _rust(parent: Node) -> None:
    """Remove the braces around a lone expression in a match arm or closure, and optional commas and semicolons."""
    children = parent.children
    has_arms = any(_is(node, "=>") for node in children)
    is_jump = False
    for before, node, after in _neighbours(children):
        if _is(node, ",") and (has_arms or after.text in (">", "{", ";", "|", "=")):
            node.text, node.ends_operand = "", False
        elif _is(node, ";"):
            node.text = "" if is_jump and after is _EDGE else ";"
            is_jump = False
        elif node.text in ("return", "break", "continue"):
            is_jump = True
        elif node.text == "{" and _is(before, "=>", "|", "||") and _is_expression(node):
            _unwrap(node)


def _is_expression(braces: Node) -> bool:
    return bool(braces.children) and not any(_is(node, ";") for node in braces.children)


_RULES = {
    "python": _python,
    "javascript": _javascript,
    "rust": _rust,
}


def _levels(nodes: Sequence[Node], language: Language) -> Iterator[int]:
    """Yield the precedence of each node as an operator, which is ATOM for an operand."""
    before, level, awaited = _EDGE, SEPARATOR, ""
    for node in nodes:
        text = node.text
        if node.kind not in ("operator", "keyword"):
            level = _operand_level(before, node)
        elif text == awaited:
            level, awaited = SEPARATOR, ""
        elif node.ends_operand:
            level = POSTFIX
        elif before.ends_operand:
            level = language.infix.get(text, SEPARATOR)
        elif (before.text, text) not in (("is", "not"), ("not", "in")):
            level = language.prefix.get(text, SEPARATOR)
        # The `in` of a loop and the bar after a closure's parameters are not operators.
        if text == "for" and not language.has_headers:
            awaited = "in"
        elif text == "|" and language is RUST and not before.ends_operand and level == SEPARATOR:
            awaited = "|"
        before = node
        yield level


def _operand_level(before: Node, node: Node) -> int:
    if node.kind == "block" or not node.ends_operand:
        return SEPARATOR
    return POSTFIX if before.ends_operand and (node.text in ("(", "[") or node.kind == "string") else ATOM


def _remove_parentheses(parent: Node, language: Language) -> None:
    """Remove the parentheses that precedence makes redundant, and record the loosest operator that is left."""
    nodes = [node for node in parent.children if node.text or node.children or node.kind == "operator"]
    if nodes and _is(nodes[-1], ""):
        nodes.pop()
    levels = [SEPARATOR, *_levels(nodes, language), SEPARATOR]
    for index, (before, node, after) in enumerate(_neighbours(nodes), 1):
        if node.text != "(" or node.kind != "brackets" or not node.children or not _is_grouping(before, node, after):
            continue
        if language in (JAVA, C) and after.ends_operand and after.kind != "operator" and after.text != "[":
            levels[index] = UNARY  # It is a cast.
            continue
        left, right = levels[index - 1], levels[index + 1]
        if node.level == SEPARATOR:
            is_redundant = _is_bare_list(before, node, after, parent, language)
        else:
            is_redundant = _binds_first(before, left, node, SEPARATOR if right == ATOM else right, language)
        if is_redundant:
            _unwrap(node)
            levels[index] = node.level
    parent.level = min(levels[1:-1], default=ATOM)


def _is_grouping(before: Node, node: Node, after: Node) -> bool:
    """Return whether parentheses are around an expression, and not part of a call or a statement."""
    if before.text == "async" and after.text == "=>":
        return True
    if before.text == "=>" and len(node.children) == 1 and node.children[0].text == "{":
        # Without them, the object would be a function's body.
        return after.kind == "keyword" or after.text in (".", "[")
    return not before.ends_operand and node.ends_operand


def _is_bare_list(before: Node, node: Node, after: Node, parent: Node, language: Language) -> bool:
    """Return whether parentheses around commas or other separators can be left out."""
    if before is _EDGE and after is _EDGE and parent.text == "(":
        return not any(_is(child, ",") for child in node.children)
    if language is PYTHON:
        starts = before is _EDGE or before.kind == "block" or before.text in _BEFORE_BARE_LIST
        ends = after.text in _AFTER_BARE_LIST
        return starts and ends and (parent.kind == "block" or before.text == "for")
    ends = after is _EDGE or after.text == ";"
    is_statement = parent.text in ("", "{") and (before is _EDGE or before.text in (";", "return", "throw"))
    return language.name == "javascript" and is_statement and ends


def _binds_first(before: Node, left: int, node: Node, right: int, language: Language) -> bool:
    """Return whether the operators inside parentheses would apply before those on either side anyway."""
    inner = node.level
    if language is PYTHON and before.text == "**" and inner == UNARY:
        left = UNARY
    groups_right = inner <= CONDITIONAL or inner in (UNARY, language.infix.get("**"))
    is_chain = language is PYTHON and inner == language.infix["=="]
    beats_left = inner > left or (inner == left and (groups_right or before.text in _ASSOCIATIVE))
    beats_right = inner > right or (inner == right and not groups_right and not is_chain)
    return beats_left and beats_right
