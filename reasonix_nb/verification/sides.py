"""One version of the notebook."""

import ast
import functools
from collections.abc import Iterator, Mapping, Sequence

from reasonix_nb.analysis import syntax
from reasonix_nb.notebook.cells import Cell, runnable
from reasonix_nb.verification.deadlines import compared_times
from reasonix_nb.verification.flow import Flow
from reasonix_nb.verification.record import Job
from reasonix_nb.verification.report import CellRef
from reasonix_nb.verification.skipping import skip_dependents


class Side:
    """The original or the draft: the code that runs, and this version of each edited file."""

    def __init__(
        self, cells: Sequence[Cell], files: Mapping[str, str | None], *, is_draft: bool
    ) -> None:
        cells = skip_dependents(cells)
        placed = [(CellRef(n, cell.id, is_draft), cell) for n, cell in enumerate(cells, 1)]
        kept = {id(cell) for cell in runnable(cells) if not cell.is_skipped}
        running = [(where, cell) for where, cell in placed if id(cell) in kept]
        self.code = [cell.code for _, cell in running]
        self.places = [where for where, _ in running]
        self.may_fail = [n for n, (_, cell) in enumerate(running) if cell.may_fail]
        self.skipped = [(where, cell.code) for where, cell in placed if cell.is_skipped]
        self.files = dict(files)
        self.now = 0.0
        """When its clock starts."""

    def job(self) -> Job:
        real_clock = self.real_times is not None
        return Job(self.code, self.files, self.may_fail, real_clock=real_clock, now=self.now)

    @functools.cached_property
    def real_times(self) -> set[str] | None:
        """The names of its timers, if it needs the real clock."""
        # Most notebooks need not be parsed for this, which would delay the start of their run.
        mentions_time = any("time" in text for text in self.texts)
        return compared_times(self.all_trees) if mentions_time else None

    @functools.cached_property
    def flow(self) -> Flow:
        return Flow(self.code, self.trees)

    @property
    def texts(self) -> list[str]:
        return [*self.code, *filter(None, self.files.values())]

    @property
    def trees(self) -> list[ast.Module]:
        return [parse(code) for code in self.code]

    @property
    def file_trees(self) -> list[ast.Module]:
        return [parse(text) for path, text in self.files.items() if text and path.endswith(".py")]

    @property
    def all_trees(self) -> list[ast.Module]:
        return [*self.trees, *self.file_trees]

    def nodes(self) -> Iterator[ast.AST]:
        """Every node of its cells and edited modules."""
        return (node for tree in self.all_trees for node in ast.walk(tree))

    def cells_unlike(self, other: "Side") -> list[int]:
        """The cells that the other side does not have, or has with another tag."""
        shared = {(code, n in other.may_fail) for n, code in enumerate(other.code)}
        return [n for n, code in enumerate(self.code) if (code, n in self.may_fail) not in shared]

    def where(self, cell: int | None) -> CellRef | None:
        return self.places[cell] if cell is not None and 0 <= cell < len(self.places) else None

    def imports(self) -> list[str]:
        """The imports at the top level that are sure to run, one module or name each."""
        found = []
        trees = (tree for cell, tree in enumerate(self.trees) if cell not in self.may_fail)
        for node in (node for tree in trees for node in tree.body):
            if isinstance(node, ast.Import):
                found += [f"import {alias.name}" for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and not node.level:
                found += [f"from {node.module} import {alias.name}" for alias in node.names]
        return list(dict.fromkeys(found))


UNPARSED = ast.Module([], [])


@functools.lru_cache(1024)
def parse(source: str) -> ast.Module:
    """Empty for a source that cannot be parsed."""
    try:
        tree = syntax.parse(source)
    except SyntaxError:
        return UNPARSED
    # A side's shell sees magics without this addition.
    for node in ast.walk(tree):
        if isinstance(node, ast.Call):
            node.keywords = [item for item in node.keywords if item.arg != syntax.EXPANDED]
    return tree
