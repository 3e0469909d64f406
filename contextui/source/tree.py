"""A tree of tokens, nested by brackets, strings and indentation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from contextui.source.languages import ATOM

Kind = Literal["name", "keyword", "number", "operator", "text", "string", "element", "brackets", "block"]


class Token(NamedTuple):
    """A name, number, operator or bracket, a word of a string, or the start or end of an indented block."""

    text: str
    line: int


@dataclass(slots=True, eq=False)
class Node:
    """A token, or a pair of delimiters with the nodes between them."""

    kind: Kind
    text: str
    """The token or the opening delimiter. It is emptied if it is only formatting."""
    line: int
    last: int
    children: "list[Node] | tuple[()]" = ()
    closer: str = ""
    column: int | None = None
    """The indentation, if the node is the first on its line."""
    ends_operand: bool = False
    level: int = ATOM
    """The precedence of the loosest operator among the children."""

    def is_operator(self, *texts: str) -> bool:
        return self.kind == "operator" and self.text in texts

    def unwrap(self) -> None:
        """Drop the token or the delimiters, and keep the children."""
        self.text = self.closer = ""

    def remove(self) -> None:
        self.unwrap()
        self.children = ()

    def semicolon(self) -> "Node":
        """Return the semicolon that a line break after this node stands for."""
        return Node("operator", ";", self.last, self.last)


Line = tuple[float, list[Node]]
"""The indentation of a line, and its nodes."""

EDGE = Node("operator", "", 0, 0)
"""Stands for the missing neighbour of a first or last child."""


def neighbours(nodes: Sequence[Node]) -> Iterator[tuple[Node, Node, Node]]:
    """Yield each node between the one before it and the one after it."""
    return zip((EDGE, *nodes), nodes, (*nodes[1:], EDGE), strict=False)


def split_lines(nodes: Sequence[Node]) -> list[Line]:
    """Group nodes by the line that they start or continue."""
    lines: list[Line] = []
    for node in nodes:
        if node.column is not None or not lines:
            lines.append((node.column or 0, []))
        lines[-1][1].append(node)
    return lines


def flatten(nodes: Sequence[Node]) -> Iterator[Token]:
    """Yield the tokens of some nodes and of all that they contain."""
    pending = [(EDGE, iter(nodes))]
    while pending:
        parent, children = pending[-1]
        for node in children:
            if node.text:
                yield Token(node.text, node.line)
            if node.children or node.closer:
                pending.append((node, iter(node.children)))
                break
        else:
            pending.pop()
            if parent.closer:
                yield Token(parent.closer, parent.last)
