"""Nests the lines of Python and YAML into blocks by their indentation."""

from collections.abc import Iterator

from contextui.source.tree import Line, Node, split_lines

INDENT, DEDENT = "<indent>", "<dedent>"

_COMPOUND_WORDS = frozenset(
    ("async", "class", "def", "elif", "else", "except", "finally", "for", "if", "try", "while", "with")
)


def nest_python(root: Node) -> None:
    """Put each indented suite in a block, and end each simple statement with a semicolon."""
    _nest(root, (statement for line in split_lines(root.children) for statement in _python_statements(*line)))


def nest_yaml(root: Node) -> None:
    """Put each nested mapping and list in a block."""
    _nest(root, (entry for line in split_lines(root.children) for entry in _yaml_entries(*line)))


def _nest(root: Node, lines: Iterator[Line]) -> None:
    top: list[Node] = []
    levels: list[Line] = [(0, top)]
    blocks = []
    for column, nodes in lines:
        while column < levels[-1][0]:
            levels.pop()
        if column > levels[-1][0]:
            children: list[Node] = []
            blocks.append(Node("block", INDENT, nodes[0].line, nodes[0].line, children, DEDENT))
            levels[-1][1].append(blocks[-1])
            levels.append((column, children))
        levels[-1][1].extend(nodes)
    for block in reversed(blocks):
        block.last = max(child.last for child in block.children)
    root.children = top


def _python_statements(column: float, nodes: list[Node]) -> Iterator[Line]:
    """Yield the statements of a logical line, with a suite that follows its colon as if it were indented."""
    first = nodes[0]
    end = next((index for index, node in enumerate(nodes, 1) if node.text == ":"), len(nodes))
    # Elsewhere these two are ordinary names.
    is_soft = first.text in ("match", "case") and end > 2 and nodes[end - 1].text == ":" and nodes[1].text != "="
    if is_soft:
        first.kind, first.ends_operand = "keyword", False
    if is_soft or first.text in _COMPOUND_WORDS:
        yield column, nodes[:end]
        column, nodes = column + 0.5, nodes[end:]
    if nodes:
        yield column, nodes if nodes[-1].text == ";" else [*nodes, nodes[-1].semicolon()]


def _yaml_entries(column: float, nodes: list[Node]) -> Iterator[Line]:
    """Yield a line's dash and its content separately. A list is nested under its key whether or not it is indented."""
    if nodes[0].text == "-":
        yield column + 0.5, nodes[:1]
        column, nodes = column + 2, nodes[1:]
    if nodes:
        yield column, nodes
