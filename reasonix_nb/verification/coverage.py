"""Which code of either side never ran, and whether the edit touched it."""

import ast
import difflib
import functools
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec.structs import replace

from reasonix_nb.verification import fallbacks
from reasonix_nb.verification.equivalence import Equivalence, block_before, block_from, has_exit
from reasonix_nb.verification.pieces import Marked, Piece, cells_run, instrumentation
from reasonix_nb.verification.record import Job, Record, Trace
from reasonix_nb.verification.report import Unrun, clip
from reasonix_nb.verification.sides import UNPARSED, Side, parse
from reasonix_nb.verification.statements import COMPREHENSIONS, FUNCTIONS, names

Traces = Callable[[], tuple[Trace, Trace]]
_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py")


class Coverage:
    def __init__(self, original: Side, draft: Side) -> None:
        self.original, self.draft = original, draft
        self.old, self.new = Marked(original, draft), Marked(draft, original)
        self.equivalence = Equivalence(original, draft)
        self.tests = [
            path
            for path, text in draft.files.items()
            if text and text != original.files[path] and _TEST_FILE.fullmatch(Path(path).name)
        ]
        self._old_lines = {piece.unit.text for piece in self.old.edited}
        self._iterations = {
            len(self.new.pieces) + piece.mark: piece
            for piece in self.new.edited
            if isinstance(piece.unit.node, ast.stmt) and piece.unit.text not in self._old_lines
        }

    def draft_job(self) -> Job:
        job = self.new.job(self.new.edited)
        job.tests = self.tests
        for mark, piece in self._iterations.items():
            instrumentation(job, piece).iterations[piece.unit.key] = mark
        return job

    def marked_original_job(self) -> Job:
        return self.old.job(list(self.old.pieces.values()))

    def new_iterations_over_sets(self, record: Record) -> list[Unrun]:
        return [
            piece.line
            for mark, piece in self._iterations.items()
            if mark in record.ran and not self.was_there(piece, alone=True)
        ]

    def was_there(self, new: Piece, *, alone: bool = False) -> bool:
        """Whether the original has it too, perhaps elsewhere and with other names."""
        return any(self.equivalence.holds(old.unit, new.unit, alone) for old in self.old.edited)

    def is_kept(self, old: Piece, *, alone: bool = False) -> bool:
        return any(self.equivalence.holds(old.unit, new.unit, alone) for new in self.new.edited)

    def unrun_edits(self, record: Record, traces: Traces) -> Iterator[Unrun]:
        for piece in self.new.never_ran(record):
            if self._serves_tests(piece.path) or self.was_there(piece):
                continue
            if not fallbacks.is_moved(piece, self.new, self.old, lambda: traces()[::-1]):
                yield from self._new_lines(piece)
        yield from _skipped_edits(self.original, self.draft)
        yield from _unparsed_edits(self.original, self.draft)

    def _serves_tests(self, path: str) -> bool:
        return path in self.tests or (bool(self.tests) and Path(path).name == "conftest.py")

    def _new_lines(self, first: Piece) -> list[Unrun]:
        """Where every line is as it was, it is their condition or their order that changed."""
        nodes = {node for top in block_from(first.unit) for node in ast.walk(top)}
        inside = (p for p in self.new.edited if p.unit.node in nodes and p.cell == first.cell)
        return [p.line for p in inside if p.unit.text not in self._old_lines] or [first.line]

    def may_have_lost_unrun_code(self, record: Record) -> bool:
        """Whether the draft lacks code that the original's plain run may have passed over."""
        return any(
            self._may_not_run(piece, record) and not self.is_kept(piece)
            for piece in self.old.edited
        )

    def _may_not_run(self, piece: Piece, record: Record) -> bool:
        node, owner = piece.unit.node, piece.unit.owner
        if isinstance(node, ast.expr):
            return not isinstance(owner, (*COMPREHENSIONS, ast.Lambda))
        if piece.cell is not None and piece.cell not in cells_run(record):
            return True
        if previous := block_before(piece.unit):
            return has_exit(previous[-1])
        if isinstance(owner, ast.For) and node is owner.body[0]:
            is_outermost = piece.unit.parent and not piece.unit.parent.parent
            return not (is_outermost and self._loop_is_known_to_run(owner, record))
        if isinstance(owner, FUNCTIONS):
            return bool(piece.path) and owner.name not in self.draft_functions
        if isinstance(owner, ast.Module):
            return bool(piece.path) and not self.draft.files[piece.path]
        return not isinstance(owner, ast.With | ast.ClassDef)

    def _loop_is_known_to_run(self, loop: ast.For, record: Record) -> bool:
        """It has, if its variable is set and nothing else sets it."""
        name = next(names(loop.target), "")
        writers = sum(name in statement.writes for statement in self.original.flow.statements)
        return name in record.set_in and writers == 1

    @functools.cached_property
    def draft_functions(self) -> set[str]:
        nodes = (piece.unit.node for piece in self.new.pieces.values())
        return {node.name for node in nodes if isinstance(node, FUNCTIONS)}

    def lost_unrun_code(self, marked: Record, traces: Traces) -> Iterator[Unrun]:
        """`marked` is from `marked_original_job`."""
        for piece in self.old.never_ran(marked):
            if not self._may_not_run(piece, marked) or self.is_kept(piece):
                continue
            if not fallbacks.is_moved(piece, self.old, self.new, traces):
                yield replace(piece.line, code=f"(changed or deleted) {piece.line.code}")


def _skipped_lines(side: Side, other: Side) -> list[Unrun]:
    shared = {code for _, code in other.skipped}
    return [
        Unrun(where, number, line)
        for where, code in side.skipped
        if code not in shared
        for number, line in enumerate(code.split("\n"), 1)
        if line.strip()
    ]


def _skipped_edits(original: Side, draft: Side) -> Iterator[Unrun]:
    old, new = _skipped_lines(original, draft), _skipped_lines(draft, original)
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
        if parse(draft.code[cell]) is UNPARSED:
            yield Unrun(draft.places[cell], 1, note)
    for path, text in draft.files.items():
        if text and path.endswith(".py") and parse(text) is UNPARSED:
            yield Unrun(None, 1, note, Path(path).name)
