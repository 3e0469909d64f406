"""Removes the parentheses that operator precedence makes redundant."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from contextui.source.languages import (
    ASSIGNMENT,
    ATOM,
    CONDITIONAL,
    JAVA,
    POSTFIX,
    PYTHON,
    SEPARATOR,
    UNARY,
    C,
    Language,
)
from contextui.source.tree import EDGE, Node, neighbours

_ASSOCIATIVE = frozenset(("&&", "||", "??", "and", "or"))
_BEFORE_BARE_TUPLE = frozenset((";", "=", "return", "for", "in", "del", "with", "import", "yield", "case", "match"))
_AFTER_BARE_TUPLE = frozenset((";", "=", ":", "in"))
_NUMBER_TYPES = frozenset(("byte", "char", "double", "float", "int", "long", "short"))


class _Place(NamedTuple):
    """What surrounds a pair of parentheses."""

    parent: Node
    before: Node
    after: Node
    left: int
    """The precedence of the node before."""
    right: int


def remove_parentheses(parent: Node, language: Language) -> None:
    """Unwrap the children that need no parentheses, and record the loosest operator that is left."""
    nodes = [node for node in parent.children if node.text or node.children]
    if language in (JAVA, C):
        _mark_casts(nodes)
    levels = [SEPARATOR, *_levels(nodes, language), SEPARATOR]
    for index, (before, node, after) in enumerate(neighbours(nodes), 1):
        if node.text != "(" or node.kind != "brackets" or not node.children:
            continue
        place = _Place(parent, before, after, levels[index - 1], levels[index + 1])
        if _is_redundant(node, place, language):
            node.unwrap()
            levels[index] = node.level
            if node.level == SEPARATOR and language.is_javascript and parent.text != "(":
                _remove_commas(node)
    parent.level = min(levels[1:-1], default=ATOM)


def _is_redundant(node: Node, place: _Place, language: Language) -> bool:
    if place.after.text == "=>" and language.is_javascript:
        return [child.kind for child in node.children if child.text] == ["name"]
    if not _is_grouping(node, place):
        return False
    if node.level != SEPARATOR:
        return _binds_first(node.level, place, language)
    return _allows_bare_tuple(place) if language is PYTHON else language.has_headers and _is_statement(place)


def _remove_commas(sequence: Node) -> None:
    """Remove the commas of a JavaScript sequence that becomes a statement, where they count as semicolons."""
    for node in sequence.children:
        if node.text == ",":
            node.remove()


def _mark_casts(nodes: Sequence[Node]) -> None:
    """Turn each type in parentheses that precedes an operand into a prefix operator."""
    for before, node, after in neighbours(nodes):
        if node.text == "(" and node.children and node.ends_operand and not before.ends_operand:
            is_operand = after.ends_operand and after.kind != "operator" and after.text not in ("[", "{")
            if is_operand or after.text in ("new", "!", "~", "switch") or node.children[-1].text in _NUMBER_TYPES:
                node.kind, node.ends_operand = "operator", False


def _levels(nodes: Sequence[Node], language: Language) -> Iterator[int]:
    """Yield the precedence of each node as an operator, which is ATOM for an operand."""
    before, level, awaited = EDGE, SEPARATOR, ""
    for node in nodes:
        text = node.text
        if node.kind not in ("operator", "keyword"):
            level = _operand_level(before, node)
        elif awaited and text in (awaited, ","):
            level = SEPARATOR if awaited == "in" else ASSIGNMENT
            awaited = awaited if text == "," else ""
        elif node.ends_operand:
            level = POSTFIX
        elif before.ends_operand:
            level = language.infix.get(text, SEPARATOR)
            awaited = language.binders.get(text, awaited) if node.kind == "keyword" else awaited
        elif (before.text, text) not in (("is", "not"), ("not", "in")):
            level = language.prefix.get(text, SEPARATOR)
            awaited = language.binders.get(text, awaited)
        before = node
        yield level


def _operand_level(before: Node, node: Node) -> int:
    if node.kind == "block" or not node.ends_operand:
        return SEPARATOR
    return POSTFIX if before.ends_operand and (node.text in ("(", "[") or node.kind == "string") else ATOM


def _is_grouping(node: Node, place: _Place) -> bool:
    """Return whether parentheses are around an expression, and not part of a call or a statement."""
    if place.before.text == "=>" and len(node.children) == 1 and node.children[0].text == "{":
        # Without them, the object would be a function's body.
        return place.after.kind == "keyword" or place.after.text in (".", "[")
    return not place.before.ends_operand and node.ends_operand


def _allows_bare_tuple(place: _Place) -> bool:
    """Return whether Python accepts a tuple with no parentheses in a place."""
    parent, before, after, left, right = place
    starts = before is EDGE or before.kind == "block" or before.text in _BEFORE_BARE_TUPLE
    is_operand = left > ASSIGNMENT or right > ASSIGNMENT
    is_bounded = starts and after.text in _AFTER_BARE_TUPLE and not is_operand
    return is_bounded and (parent.kind == "block" or before.text == "for")


def _is_statement(place: _Place) -> bool:
    """Return whether a place holds a whole statement, what it returns, or its condition."""
    parent, before, after, _, _ = place
    starts = before is EDGE or before.text in (";", "(", "else", "return", "throw")
    return starts and (after is EDGE or after.text == ";") and (parent.text == "{" or not parent.ends_operand)


def _binds_first(inner: int, place: _Place, language: Language) -> bool:
    """Return whether operators of a precedence would apply before those on either side without parentheses."""
    _, before, after, left, right = place
    if before.text in ("?", ":", "else") or (before.text == "as" and language.is_javascript):
        left = ASSIGNMENT
    elif before.text == "**":
        left = min(left, UNARY)
    if after.text == ":" or right == ATOM:
        right = SEPARATOR
    groups_right = inner <= CONDITIONAL or inner in (UNARY, language.infix.get("**"), language.prefix.get("not"))
    is_chain = language is PYTHON and inner == language.infix["=="]
    beats_left = inner > left or (inner == left and (groups_right or before.text in _ASSOCIATIVE))
    beats_right = inner > right or (inner == right and not groups_right and not is_chain)
    return beats_left and beats_right
