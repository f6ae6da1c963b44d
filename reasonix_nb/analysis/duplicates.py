"""Find code that was copied, even if its variables and constants were then changed."""

import ast
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from reasonix_nb.analysis.syntax import CACHED_SOURCES, parse

MIN_LINES = 3
MIN_NODES = 30
"""Below these, a function would be no shorter than the copies."""

_MAX_STATEMENTS = 12


class Duplicate(NamedTuple):
    """A range of lines that duplicates earlier code, and where that code starts."""

    cell: int
    line: int
    last_line: int
    first_cell: int
    first_line: int

    def message(self, first_cell: str) -> str:
        """`first_cell` is what the reader calls the cell that holds the earlier code."""
        where = "this cell" if self.first_cell == self.cell else first_cell
        return (
            f"Lines {self.line}-{self.last_line} have the same steps as {where} "
            f"from line {self.first_line}."
        )


class _Shape(NamedTuple):
    digest: int
    nodes: int
    line: int
    last_line: int


def find_duplicates(sources: Sequence[str]) -> Iterator[Duplicate]:
    """Each run of statements with the same AST shape as an earlier one. Cells are indices."""
    first: dict[tuple[int, ...], tuple[int, int]] = {}
    cells = [_shapes(source) for source in sources]
    first_with_text: dict[str, int] = {}
    for index, shapes in enumerate(cells):
        identical_cell = first_with_text.setdefault(sources[index].strip(), index)
        start = 0
        if (
            identical_cell != index
            and len(shapes) > 1
            and sum(s.nodes for s in shapes) >= MIN_NODES / 3
        ):
            yield Duplicate(
                index,
                shapes[0].line,
                shapes[-1].last_line,
                identical_cell,
                cells[identical_cell][0].line,
            )
            continue
        while start < len(shapes):
            run = _shortest_run(shapes[start : start + _MAX_STATEMENTS])
            cell, at = first.setdefault(run, (index, start))
            if not run or (cell == index and at + len(run) > start):
                start += 1
                continue
            length, original = len(run), cells[cell]
            max_length = min(
                len(shapes) - start, start - at if cell == index else len(original) - at
            )
            while (
                length < max_length
                and original[at + length].digest == shapes[start + length].digest
            ):
                length += 1
            last_line = shapes[start + length - 1].last_line
            yield Duplicate(index, shapes[start].line, last_line, cell, original[at].line)
            start += length


def _shortest_run(shapes: Sequence[_Shape]) -> tuple[int, ...]:
    nodes = lines = 0
    for count, shape in enumerate(shapes, 1):
        nodes += shape.nodes
        lines += shape.last_line - shape.line + 1
        if nodes >= MIN_NODES * (1 if lines >= MIN_LINES else 2):
            run = tuple(shape.digest for shape in shapes[:count])
            # One short line repeated many times is a list, and needs no refactoring.
            return run if count == 1 or len(set(run)) > 1 else ()
    return ()


@lru_cache(CACHED_SOURCES)
def _shapes(source: str) -> tuple[_Shape, ...]:
    try:
        return tuple(map(_shape, parse(source).body))
    except SyntaxError:
        return ()


def _shape(statement: ast.stmt) -> _Shape:
    parts: list[object] = []
    for node in ast.walk(statement):
        if isinstance(node, ast.Call):
            parts.append(("call", getattr(node.func, "id", ""), *(k.arg for k in node.keywords)))
        elif not isinstance(node, ast.expr_context):
            parts.append(getattr(node, "attr", type(node)))
    # Imports and tables of constants are alike without being copies.
    does_work = any(isinstance(part, tuple) or part in (ast.BinOp, ast.Compare) for part in parts)
    last_line = statement.end_lineno or statement.lineno
    return _Shape(hash(tuple(parts)), len(parts) if does_work else 0, statement.lineno, last_line)
