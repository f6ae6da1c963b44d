"""Imports whose names nothing reads, and whether removing one could change a result."""

import ast
import re
import sys
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from reasonix_nb.analysis.steps import steps_of
from reasonix_nb.analysis.strings import strings_in
from reasonix_nb.analysis.syntax import CACHED_SOURCES, WORD, parse, python_of
from reasonix_nb.notebook.cells import Cell

_IMPORTED_FOR_EFFECT = re.compile(
    r"__future__|sklearn\.experimental|mpl_toolkits\.mplot3d|"
    r"(?:janitor|swifter|hvplot|cufflinks|rioxarray|scienceplots|japanize_matplotlib|"
    r"koreanize_matplotlib|pandas_profiling|ydata_profiling|import_ipynb|hdf5plugin)$"
)
_NO_EFFECT = (sys.stdlib_module_names - {"this", "antigravity", "__hello__", "readline"}) | {
    *("numpy", "pandas", "scipy", "sklearn", "matplotlib", "statsmodels", "polars", "IPython"),
    *("tqdm", "requests", "joblib"),
}
"""Packages whose import prints nothing, and registers nothing that other code could rely on."""
_USED_AS_CODE = re.compile(r"(?<![\w./])\w++(?=[(\[]|\.[\w.]+\()|\A[A-Z]\w*\Z")
_IMPORT_LINE = re.compile(r"(?m)^[ \t]*(?:from|import) .*")


class UnusedImport(NamedTuple):
    """An imported name that no cell reads. The cell is an index."""

    cell: int
    line: int
    name: str
    has_no_effect: bool

    @property
    def message(self) -> str:
        return f"`{self.name}` is imported and never used."


def unused_imports(cells: Sequence[Cell]) -> Iterator[UnusedImport]:
    used: set[str] = set()
    imported = []
    for index, cell in enumerate(cells):
        steps = steps_of(python_of(cell))
        if steps is None:
            used.update(WORD.findall(cell.code))
        for step in steps or ():
            used |= step.mentioned
            imported += [(index, step, name) for name in step.imports if name in step.now.binds]
    code = _IMPORT_LINE.sub("", "\n".join(cell.code for cell in cells))
    words = set(WORD.findall(code))
    for index, step, name in imported:
        line, origin = step.now.binds[name], step.imports[name]
        if name in used or _IMPORTED_FOR_EFFECT.match(origin):
            continue
        if "noqa" in "".join(cells[index].source.split("\n")[line - 1 : line]):
            continue
        if _is_a_test(cells[index], line):
            continue
        if name in words and any(
            name in _names_in_strings(python_of(cell)) for cell in cells if name in cell.source
        ):
            continue
        package, _, member = origin.partition(".")
        # `from urllib import request` is also what makes `urllib.request` exist.
        attribute = rf"\b{package}\b.*\.{member.partition('.')[0]}\b"
        is_reached = member and package in words and re.search(attribute, code)
        is_inert = package in _NO_EFFECT and not is_reached and "%run" not in code
        yield UnusedImport(index, line, name, is_inert)


def _is_a_test(cell: Cell, line: int) -> bool:
    """`try: import google.colab` asks whether the package is there."""
    return "try" in cell.source and any(
        isinstance(node, ast.Try) and node.lineno <= line <= (node.body[-1].end_lineno or 0)
        for node in ast.walk(parse(python_of(cell)))
    )


@lru_cache(CACHED_SOURCES)
def _names_in_strings(code: str) -> frozenset[str]:
    """`np` in the formula "y ~ np.log(x)", or `Path` in `cast("Path", x)`."""
    strings = strings_in(parse(code)) if steps_of(code) else ()
    return frozenset(name for each in strings for name in _USED_AS_CODE.findall(each.text))
