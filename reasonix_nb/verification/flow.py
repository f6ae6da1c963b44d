"""A side's dataflow, statement by statement: which values are results, and what feeds what."""

import ast
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from reasonix_nb.analysis import calls
from reasonix_nb.analysis.steps import ANYTHING, steps_of
from reasonix_nb.analysis.syntax import WORD
from reasonix_nb.analysis.trace import Trace
from reasonix_nb.notebook.cells import Cell
from reasonix_nb.verification.statements import head, names

_LOOPS = (ast.For, ast.AsyncFor)
_ASSIGNMENTS = (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.NamedExpr)


@dataclass(eq=False)
class Statement:
    """A top-level statement."""

    position: int
    cell: int
    node: ast.stmt
    digest: int
    reads: dict[str, "Statement"] = field(default_factory=dict)
    """Each name that it reads, with the statement that last wrote it."""
    writes: dict[str, int | None] = field(default_factory=dict)
    """Each name that it binds or mutates, with a version that tells how the value was made."""


class Flow:
    def __init__(self, code: Sequence[str], trees: Sequence[ast.Module]) -> None:
        self.statements: list[Statement] = []
        for cell, (source, tree) in enumerate(zip(code, trees, strict=True)):
            for node, step in zip(tree.body, steps_of(source) or (), strict=False):
                self.statements.append(Statement(len(self.statements), cell, node, step.digest))
        trace = Trace((Cell("", "code", source) for source in code), by_statement=True)
        # The comparison asks these of each variable many times.
        self.is_unread = functools.cache(self._is_unread)
        self.is_loop_variable = functools.cache(self._is_loop_variable)
        self.last_writer: dict[str, Statement] = {}
        self._read: set[tuple[str, Statement]] = set()
        for statement, traced in zip(self.statements, trace.cell_traces, strict=True):
            writers = ((name, origin.writer) for name, origin in traced.reads.items())
            statement.reads = {name: self.statements[n] for name, n in writers if n is not None}
            statement.writes = traced.writes
            self._read.update(statement.reads.items())
            self.last_writer |= dict.fromkeys(traced.writes, statement)

    def writer(self, variable: str) -> Statement | None:
        """`variable` may be a setting in a class, such as `Config.rate`."""
        return self.last_writer.get(variable.partition(".")[0])

    def _is_unread(self, variable: str) -> bool:
        """Whether nothing reads its last value."""
        name, writer = variable.partition(".")[0], self.writer(variable)
        if not writer:
            return not any(_imports_all(statement.node) for statement in self.statements)
        if (name, writer) in self._read or self.is_loop_variable(name):
            return False
        is_import = isinstance(writer.node, ast.Import | ast.ImportFrom)
        return not is_import and not _feeds_more(name, writer.node)

    def is_result(self, variable: str) -> bool:
        """Whether it was computed for its own sake. Unpacking names every item, wanted or not."""
        writer = self.writer(variable)
        if not writer or not self.is_unread(variable):
            return self.is_unread(variable)
        others = _unpacked_with(variable, writer.node)
        return not any((o, writer) in self._read or _feeds_more(o, writer.node) for o in others)

    def _is_loop_variable(self, name: str) -> bool:
        writer = self.writer(name)
        loops = (n for n in ast.walk(writer.node) if isinstance(n, _LOOPS)) if writer else ()
        own = [loop for loop in loops if name in names(loop.target, ast.Store)]
        # A search ends with its answer in the loop's variable.
        return bool(own) and not any(
            isinstance(n, ast.Break) for loop in own for n in ast.walk(loop)
        )

    def is_computed(self, name: str) -> bool:
        """Whether it is more than a literal."""
        writer = self.writer(name)
        is_mutated = not writer or name in writer.reads
        return is_mutated or any(next(names(value), None) for value in self.assignments(name))

    def is_mutated_openly(self, name: str) -> bool:
        """Whether a top-level line that names it is the last to change it."""
        writer = self.writer(name)
        lines = _lines(writer.node) if writer and name in writer.reads else ()
        return any(name in _updated(line) for line in lines)

    def assignments(self, name: str) -> list[ast.expr]:
        """The values that statements other than definitions assign to the name."""
        return [
            node.value
            for statement in self.statements
            if name in statement.writes
            for node in ast.walk(statement.node)
            if isinstance(node, _ASSIGNMENTS) and node.value and name in names(node, ast.Store)
        ]

    def upstream(self, statements: Sequence[Statement]) -> set[Statement]:
        """These statements, and all whose values flow into them."""
        found, waiting = set(statements), list(statements)
        while waiting:
            new = set(waiting.pop().reads.values()) - found
            found |= new
            waiting += new
        return found

    def fed_by_edit(self, other: "Flow") -> set[Statement]:
        """The statements that the other side lacks, and all that those could have affected."""
        versions = {write for each in other.statements for write in each.writes.items()}
        digests = {each.digest for each in self.statements}
        lost = [each for each in other.statements if each.digest not in digests]
        affected = {name for each in lost for name in _affected_by(each)}
        digests = {each.digest for each in other.statements}
        found = set()
        for each in self.statements:
            # Words in strings count too: SQL and formulas name variables.
            words = {*WORD.findall(ast.unparse(each.node)), *each.reads, ANYTHING}
            is_new = each.digest not in digests or not versions.issuperset(each.writes.items())
            if is_new or words & affected:
                found.add(each)
                affected.update(_affected_by(each))
        return found


def _affected_by(statement: Statement) -> Iterator[str]:
    """A call that is made for its effect may change the module or object that it is made on."""
    yield from statement.writes
    for node in ast.walk(statement.node):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            yield from set(names(node.value.func)) & statement.reads.keys()


def _imports_all(node: ast.stmt) -> bool:
    return isinstance(node, ast.ImportFrom) and node.names[0].name == "*"


def _feeds_more(name: str, statement: ast.stmt) -> bool:
    """Whether the statement reads the name for more than to update it."""
    is_written = isinstance(statement, (*_LOOPS, ast.While))
    for node in _lines(statement):
        updated = set(_updated(node))
        is_read = name in names(head(node), ast.Load)
        if is_read and (updated - {name} or (is_written and not updated)):
            return True
        is_written = is_written or name in updated
    # The statement mutates it on the way to something else, as `print(model.fit(X).score(X))` does.
    return not is_written and name in names(statement, ast.Load)


def _lines(node: ast.AST) -> Iterator[ast.stmt]:
    if isinstance(node, ast.stmt):
        yield node
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield from _lines(child)


def _updated(node: ast.stmt) -> Iterator[str]:
    """The variables that a line exists to bind or mutate."""
    targets: list[ast.AST] = []
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        targets = [*calls.mutated_by(node.value, is_discarded=True)]
    elif isinstance(node, _ASSIGNMENTS):
        targets = [n for n in ast.walk(node) if isinstance(getattr(n, "ctx", None), ast.Store)]
        comprehensions = (n for n in ast.walk(node) if isinstance(n, ast.comprehension))
        own = {part for loop in comprehensions for part in ast.walk(loop.target)}
        targets = [target for target in targets if target not in own]
    yield from (base.id for target in targets if (base := calls.base_variable(target)))


def _unpacked_with(name: str, statement: ast.stmt) -> set[str]:
    assignments = (node for node in _lines(statement) if isinstance(node, ast.Assign))
    groups = (
        set(names(target, ast.Store))
        for node in assignments
        if not isinstance(node.value, ast.Tuple)
        for target in node.targets
    )
    return {other for group in groups if name in group for other in group} - {name}
