"""Small changes of meaning in Python functions, made and checked with Python's own parser."""

import ast
import copy
import re
from collections.abc import Callable, Iterator
from itertools import accumulate, pairwise
from typing import Any

Function = ast.FunctionDef | ast.AsyncFunctionDef
Edit = list[tuple[int, int, bytes]]
"""Ranges of a file's bytes, each with its replacement."""
Extent = Callable[[ast.AST], tuple[int, int]]

_OPPOSITES = {b"+": b"-", b"-": b"+", b"*": b"/", b"/": b"*", b"|": b"&", b"&": b"|", b"and": b"or", b"or": b"and"}
_OPPOSITES |= {b"==": b"!=", b"!=": b"==", b"<": b"<=", b"<=": b"<", b">": b">=", b">=": b">", b"is": b"is not"}


def functions(tree: ast.Module) -> dict[str, Function]:
    """Return a module's functions and methods, by qualified name."""
    scopes = [("", tree.body), *((f"{node.name}.", node.body) for node in tree.body if isinstance(node, ast.ClassDef))]
    return {prefix + node.name: node for prefix, body in scopes for node in body if isinstance(node, Function)}


def meaning(function: Function) -> str:
    """Return a function's syntax tree without docstrings, including those of attributes."""
    function = copy.deepcopy(function)
    for node in ast.walk(function):
        if isinstance(node, Function | ast.ClassDef):
            node.body = [
                one for one in node.body if not (isinstance(one, ast.Expr) and type(one.value) is ast.Constant)
            ]
    return ast.dump(function)


def mutate(source: bytes, kind: str) -> tuple[bytes, list[str]]:
    """Make one change in each function that allows it. Return the new source and the names of those functions."""
    starts = list(accumulate((len(line) for line in source.splitlines(keepends=True)), initial=0))

    def extent(node: Any) -> tuple[int, int]:
        return starts[node.lineno - 1] + node.col_offset, starts[node.end_lineno - 1] + node.end_col_offset

    edits: dict[str, Edit] = {}
    for name, function in functions(ast.parse(source)).items():
        start, end = starts[function.lineno - 1], extent(function)[1]
        before = _meaning_of(source[start:end])
        for edit in (edit for node in ast.walk(function) for edit in KINDS[kind](node, source, extent)):
            inside = [(low - start, high - start, new) for low, high, new in edit]
            if inside[0][0] >= 0 and _meaning_of(_applied(source[start:end], inside)) not in (None, before):
                edits[name] = edit
                break
    return _applied(source, [part for edit in edits.values() for part in edit]), list(edits)


def _applied(source: bytes, edit: Edit) -> bytes:
    for start, end, new in sorted(edit, reverse=True):
        source = source[:start] + new + source[end:]
    return source


def _meaning_of(source: bytes) -> str | None:
    try:
        tree = ast.parse(b"class Outer:\n" * source.startswith(b" ") + source)
    except SyntaxError:
        return None
    return "".join(map(meaning, functions(tree).values()))


def _number(node: ast.AST, source: bytes, extent: Extent) -> Iterator[Edit]:
    if isinstance(node, ast.Constant) and isinstance(node.value, int | float) and not isinstance(node.value, bool):
        yield [(*extent(node), repr(node.value + 1).encode())]


def _string(node: ast.AST, source: bytes, extent: Extent) -> Iterator[Edit]:
    if isinstance(node, ast.Constant | ast.JoinedStr):
        start, end = extent(node)
        if opening := re.match(rb'[rfb]*("""|"|\')', source[start:end]):
            yield [(start + opening.end(), start + opening.end(), b"x")]


def _operator(node: ast.AST, source: bytes, extent: Extent) -> Iterator[Edit]:
    for left, right in pairwise(_operands(node)):
        start, end = extent(left)[1], extent(right)[0]
        if (operator := source[start:end].strip(b"() \n")) in _OPPOSITES:
            yield [(start, end, source[start:end].replace(operator, _OPPOSITES[operator]))]


def _grouping(node: ast.AST, source: bytes, extent: Extent) -> Iterator[Edit]:
    """Yield edits that drop an operand's brackets, or that bracket a part of it with the next operand."""
    operands = _operands(node)
    for start, end in map(extent, operands):
        if source[start - 1 : start] + source[end : end + 1] == b"()":
            yield [(start - 1, start, b""), (end, end + 1, b"")]
    for left, right in pairwise(operands):
        start, end = extent((_operands(left) or [left])[-1])[0], extent(right)[1]
        if _operands(left):
            yield [(start, start, b"("), (end, end, b")")]
        if inner := _operands(right):
            start, end = extent(left)[0], extent(inner[0])[1]
            yield [(start, start, b"("), (end, end, b")")]


def _operands(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.BinOp(left, _, right):
            return [left, right]
        case ast.BoolOp(_, values):
            return values
        case ast.Compare(left, _, others):
            return [left, *others]
        case ast.IfExp(test, body, orelse):
            return [body, test, orelse]
    return []


KINDS = {"a number": _number, "an operator": _operator, "a string": _string, "a grouping": _grouping}
