"""One version of the notebook, and what the edit did to it."""

import ast
import difflib
import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from reasonix_nb.analysis import syntax
from reasonix_nb.notebook.cells import Cell, runnable
from reasonix_nb.verification.record import Instrumentation, Job
from reasonix_nb.verification.report import CellRef, Unrun, clip
from reasonix_nb.verification.skipping import skip_dependents
from reasonix_nb.verification.statements import FUNCTIONS, Function, Unit, names_in_order, units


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

    def job(self) -> Job:
        return Job(self.code, self.files, self.may_fail)

    @property
    def texts(self) -> list[str]:
        return [*self.code, *filter(None, self.files.values())]

    @property
    def trees(self) -> list[ast.Module]:
        return [parse(code) for code in self.code]

    @property
    def file_trees(self) -> list[ast.Module]:
        return [parse(text) for path, text in self.files.items() if text and path.endswith(".py")]

    def cells_unlike(self, other: "Side") -> list[int]:
        """The cells that the other side does not have, or has with another tag."""
        shared = {(code, n in other.may_fail) for n, code in enumerate(other.code)}
        return [n for n, code in enumerate(self.code) if (code, n in self.may_fail) not in shared]

    def units_unlike(self, other: "Side") -> list[tuple[int, Unit]]:
        """Cell and unit. A cell that may fail is like a block: it need not run to its end."""
        return [
            (cell, unit)
            for cell in self.cells_unlike(other)
            for unit in units(parse(self.code[cell]), top=int(cell in self.may_fail))
        ]

    def skipped_lines_unlike(self, other: "Side") -> list[Unrun]:
        shared = {code for _, code in other.skipped}
        return [
            Unrun(where, number, line)
            for where, code in self.skipped
            if code not in shared
            for number, line in enumerate(code.split("\n"), 1)
            if line.strip()
        ]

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

    def assignments(self, name: str) -> Iterator[str]:
        """The code of each value that is assigned to the name."""
        for node in (node for tree in self.trees for node in ast.walk(tree)):
            if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                names = names_in_order(node)
                if any(n.id == name and isinstance(n.ctx, ast.Store) for n in names):
                    yield ast.unparse(node.value)


_UNPARSED = ast.Module([], [])


@functools.lru_cache(1024)
def parse(source: str) -> ast.Module:
    """Empty for a source that cannot be parsed."""
    try:
        tree = syntax.parse(source)
    except SyntaxError:
        return _UNPARSED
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
    local_names: set[tuple[str, str]] = field(default_factory=set)
    """Function and name, for each name that an edited function binds afresh and then reads."""

    @classmethod
    def between(cls, original: Side, draft: Side) -> "Edit":
        edit = cls(draft.job())
        old = [unit for _, unit in original.units_unlike(draft)]
        new = draft.units_unlike(original)
        for position in _edited(old, [unit for _, unit in new]):
            cell, unit = new[position]
            # A cell's outermost statements have run if the cell has.
            if unit.depth:
                edited = edit.job.instrumented_cells.setdefault(cell, Instrumentation())
                edit._mark(edited, unit, draft.code[cell], draft.places[cell], "")
        for path, text in draft.files.items():
            if text and path.endswith(".py"):
                found = units(parse(text))
                for position in _edited(units(parse(original.files[path] or "")), found):
                    edited = edit.job.instrumented_files.setdefault(path, Instrumentation())
                    edit._mark(edited, found[position], text, None, Path(path).name)
        # No hook is placed for these, so they always count as not run.
        edit.marks += [*_skipped_edits(original, draft), *_unparsed_edits(original, draft)]
        return edit

    def _mark(
        self, edited: Instrumentation, unit: Unit, source: str, cell: CellRef | None, file: str
    ) -> None:
        edited.marks[unit.key] = len(self.marks)
        line = unit.node.lineno
        code = "".join(source.split("\n")[line - 1 : line]).strip()
        self.marks.append(Unrun(cell, line, clip(code), file))
        if unit.function and unit.function.name not in edited.functions:
            edited.functions.append(unit.function.name)
            self.local_names |= {(unit.function.name, name) for name in _locals_read(unit.function)}

    def unrun(self, ran: set[int]) -> list[Unrun]:
        return list(dict.fromkeys(line for mark, line in enumerate(self.marks) if mark not in ran))


def _skipped_edits(original: Side, draft: Side) -> Iterator[Unrun]:
    old, new = original.skipped_lines_unlike(draft), draft.skipped_lines_unlike(original)
    # A cell that only lost its tag has not been deleted.
    untagged = {where for where, code in original.skipped if code in draft.code}
    old = [line for line in old if line.cell not in untagged]
    was, now = ([line.code for line in side] for side in (old, new))
    changes = difflib.SequenceMatcher(None, was, now, autojunk=False).get_opcodes()
    for change, old_start, old_end, start, end in changes:
        if change == "delete":
            for line in old[old_start:old_end]:
                yield replace(line, code=f"(deleted) {clip(line.code.strip())}")
        elif change != "equal":
            yield from (replace(line, code=clip(line.code.strip())) for line in new[start:end])


def _unparsed_edits(original: Side, draft: Side) -> Iterator[Unrun]:
    """A cell that may fail can hold a syntax error, and a kernel can have newer syntax than we."""
    note = "(it could not be parsed, so its lines were not followed)"
    for cell in draft.cells_unlike(original):
        if parse(draft.code[cell]) is _UNPARSED:
            yield Unrun(draft.places[cell], 1, note)
    for path, text in draft.files.items():
        if text and path.endswith(".py") and parse(text) is _UNPARSED:
            yield Unrun(None, 1, note, Path(path).name)


def _locals_read(function: Function) -> set[str]:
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
