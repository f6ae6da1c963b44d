"""A side's code in pieces, each with a mark that tells whether it ran."""

import ast
from dataclasses import dataclass
from pathlib import Path

from reasonix_nb.verification.equivalence import block_from
from reasonix_nb.verification.record import Instrumentation, Job, Record
from reasonix_nb.verification.report import CellRef, Unrun, clip
from reasonix_nb.verification.sides import Side, parse
from reasonix_nb.verification.statements import Unit, units


@dataclass(eq=False)
class Piece:
    """A unit, where it stands, and the number of its mark."""

    unit: Unit
    mark: int
    cell: int | None
    path: str
    line: Unrun


class Marked:
    """One side's units. Their marks do not depend on the edit, so a marked run can be cached."""

    def __init__(self, side: Side, other: Side) -> None:
        self.side = side
        self.pieces: dict[Unit, Piece] = {}
        for cell, code in enumerate(side.code):
            self._add(code, cell, side.places[cell], "")
        for path, text in side.files.items():
            if text and path.endswith(".py"):
                self._add(text, None, None, path)
        cells = set(side.cells_unlike(other))
        self.edited = [
            piece
            for piece in self.pieces.values()
            if piece.cell in cells or side.files.get(piece.path) != other.files.get(piece.path)
        ]
        """Those of the cells and files that differ."""

    def _add(self, source: str, cell: int | None, place: CellRef | None, path: str) -> None:
        lines = source.split("\n")
        for unit in units(parse(source)):
            number = unit.node.lineno
            code = clip("".join(lines[number - 1 : number]).strip())
            line = Unrun(place, number, code, Path(path).name)
            self.pieces[unit] = Piece(unit, len(self.pieces), cell, path, line)

    def job(self, pieces: list[Piece]) -> Job:
        job = self.side.job()
        for piece in pieces:
            instrumentation(job, piece).marks[piece.unit.key] = piece.mark
        return job

    def never_ran(self, record: Record) -> list[Piece]:
        """The first piece of each stretch of the edited cells and files that never ran."""
        finished = cells_run(record)
        unrun = {
            piece.unit
            for piece in self.edited
            if piece.mark not in record.ran and (piece.unit.parent or piece.cell not in finished)
        }
        found: list[Piece] = []
        covered: set[tuple[int | None, ast.AST]] = set()
        for piece in self.edited:
            is_outermost = piece.unit in unrun and piece.unit.parent not in unrun
            if is_outermost and (piece.cell, piece.unit.node) not in covered:
                found.append(piece)
                covered.update((piece.cell, node) for node in block_from(piece.unit))
        return found


def cells_run(record: Record) -> set[int | None]:
    """The cells that ran to their end, and so ran their outermost statements."""
    stopped = {record.exited_in, *(error.cell for error in record.errors)}
    return {*range(len(record.stdout_ends))} - stopped


def instrumentation(job: Job, piece: Piece) -> Instrumentation:
    if piece.cell is None:
        return job.instrumented_files.setdefault(piece.path, Instrumentation())
    return job.instrumented_cells.setdefault(piece.cell, Instrumentation())
