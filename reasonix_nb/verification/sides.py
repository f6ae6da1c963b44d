"""One version of the notebook, and what the edit did to it."""

import ast
import difflib
import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from reasonix_nb.analysis import syntax
from reasonix_nb.notebook.cells import Cell, runnable
from reasonix_nb.verification.record import Job, Watch
from reasonix_nb.verification.report import Unrun, Where, clip
from reasonix_nb.verification.statements import FUNCTIONS, Function, Unit, names_in_order, units


class Side:
    def __init__(
        self, cells: Sequence[Cell], files: Mapping[str, str | None], *, is_draft: bool
    ) -> None:
        kept = set(map(id, runnable(cells)))
        numbered = [(n, cell) for n, cell in enumerate(cells, 1) if id(cell) in kept]
        self.code = [cell.code for _, cell in numbered]
        self.places = [Where(n, cell.id, is_draft) for n, cell in numbered]
        self.files = dict(files)

    @property
    def texts(self) -> list[str]:
        return [*self.code, *filter(None, self.files.values())]

    @property
    def trees(self) -> list[ast.Module]:
        return [_parse(code) for code in self.code]

    def units_unlike(self, other: "Side") -> list[tuple[int, Unit]]:
        """Cell and unit, for the cells that the other side does not have."""
        shared = set(other.code)
        own = [(cell, code) for cell, code in enumerate(self.code) if code not in shared]
        return [(cell, unit) for cell, code in own for unit in units(_parse(code))]

    def where(self, cell: int | None) -> Where | None:
        return self.places[cell] if cell is not None and 0 <= cell < len(self.places) else None

    def imports(self) -> list[str]:
        """The imports at the top level of its cells, one module or name each, in order."""
        found = []
        for node in (node for tree in self.trees for node in tree.body):
            if isinstance(node, ast.Import):
                found += [f"import {alias.name}" for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and not node.level:
                found += [f"from {node.module} import {alias.name}" for alias in node.names]
        return list(dict.fromkeys(found))

    def assignments(self, name: str) -> Iterator[str]:
        """The code of each value that is assigned to the name."""
        for node in (node for tree in self.trees for node in ast.walk(tree)):
            if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                names = names_in_order(node)
                if any(n.id == name and isinstance(n.ctx, ast.Store) for n in names):
                    yield ast.unparse(node.value)


@functools.lru_cache(1024)
def _parse(source: str) -> ast.Module:
    try:
        tree = syntax.parse(source)
    except SyntaxError:
        return ast.Module([], [])
    # A side's shell sees magics without this addition.
    for node in ast.walk(tree):
        if isinstance(node, ast.Call):
            node.keywords = [item for item in node.keywords if item.arg != syntax.EXPANDED]
    return tree


@dataclass
class Edit:
    """The draft's job, with a mark on each edited piece of code that might not run."""

    job: Job
    marks: list[Unrun] = field(default_factory=list)
    working_names: set[tuple[str, str]] = field(default_factory=set)
    """Function and name, for each name that an edited function binds afresh and then reads."""

    @classmethod
    def between(cls, original: Side, draft: Side) -> "Edit":
        edit = cls(Job(draft.code, draft.files))
        old = [unit for _, unit in original.units_unlike(draft)]
        new = draft.units_unlike(original)
        for position in _edited(old, [unit for _, unit in new]):
            cell, unit = new[position]
            # A cell's outermost statements have run if the cell has.
            if unit.depth:
                watch = edit.job.cell_watches.setdefault(cell, Watch())
                edit._mark(watch, unit, draft.code[cell], draft.places[cell], "")
        for path, text in draft.files.items():
            if text and path.endswith(".py"):
                found = units(_parse(text))
                for position in _edited(units(_parse(original.files[path] or "")), found):
                    watch = edit.job.file_watches.setdefault(path, Watch())
                    edit._mark(watch, found[position], text, None, Path(path).name)
        return edit

    def _mark(self, watch: Watch, unit: Unit, source: str, cell: Where | None, file: str) -> None:
        watch.marks[unit.key] = len(self.marks)
        line = unit.node.lineno
        code = "".join(source.split("\n")[line - 1 : line]).strip()
        self.marks.append(Unrun(cell, line, clip(code), file))
        if unit.function and unit.function.name not in watch.functions:
            watch.functions.append(unit.function.name)
            self.working_names |= {(unit.function.name, name) for name in _working(unit.function)}

    def unrun(self, ran: set[int]) -> list[Unrun]:
        return list(dict.fromkeys(line for mark, line in enumerate(self.marks) if mark not in ran))


def _working(function: Function) -> set[str]:
    fresh: dict[str, bool] = {}
    read = set()
    for name in (name for statement in function.body for name in names_in_order(statement)):
        fresh.setdefault(name.id, isinstance(name.ctx, ast.Store))
        if isinstance(name.ctx, ast.Load):
            read.add(name.id)
    return {name for name in read if fresh[name]}


def _edited(old: list[Unit], new: list[Unit]) -> list[int]:
    """Positions in `new` of what was changed, added, or left where something was deleted."""
    was, now = ([(unit.depth, unit.text) for unit in side] for side in (old, new))
    changes = difflib.SequenceMatcher(None, was, now, autojunk=False).get_opcodes()
    found: set[int] = set()
    for change, old_start, old_end, start, end in changes:
        if change != "equal":
            found.update(range(start, end))
        if change == "delete" and old[old_start].depth and old[old_end - 1].depth:
            beside = [n for n in (start, start - 1) if 0 <= n < len(new)]
            found.update([n for n in beside if new[n].depth == old[old_start].depth][:1])
    # A changed signature has been tried only once the function is called.
    for position in list(found):
        function = new[position].node
        body = (n for n in range(position, len(new)) if new[n].function is function)
        if isinstance(function, FUNCTIONS) and (first := next(body, None)):
            found.add(first)
    return sorted(found)
