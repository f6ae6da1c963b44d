"""Follow values through a notebook from top to bottom, without running it.

A value's version is a hash of the statement that made it and of the versions that it read. Two
notebooks give a variable the same version exactly when they make it in the same way.
"""

import builtins
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from reasonix_nb.analysis import calls
from reasonix_nb.analysis.effects import Effects, Step
from reasonix_nb.analysis.steps import ANYTHING, steps_of
from reasonix_nb.analysis.syntax import python_of
from reasonix_nb.notebook.cells import Cell

PREDEFINED = frozenset(dir(builtins)) | {
    *("get_ipython", "display", "In", "Out", "exit", "quit", "__builtins__", "__IPYTHON__")
}


class Origin(NamedTuple):
    """Which value a variable holds, and which cell wrote it."""

    version: int | None
    """None for a name that is not defined."""
    writer: int | None
    """The index of the last cell that bound, mutated or deleted it."""


UNDEFINED = Origin(None, None)


@dataclass(slots=True)
class CellTrace:
    """What one cell reads and writes in a trace."""

    cell: Cell
    reads: dict[str, Origin] = field(default_factory=dict)
    writes: dict[str, int | None] = field(default_factory=dict)
    missing: dict[str, int] = field(default_factory=dict)
    """Names that it needs and that nothing above defines, with the line."""
    maybe_missing: dict[str, int] = field(default_factory=dict)
    """The same for the methods and callbacks that it mentions, which it may not call."""
    certainly_missing: set[str] = field(default_factory=set)
    """Those of `missing` whose use no branch or uncalled inner function can leave out."""
    unseeded: list[tuple[int, str]] = field(default_factory=list)
    """The line and the function of each unseeded random call."""


@dataclass(slots=True, eq=False)
class _Object:
    names: set[str] = field(default_factory=set)
    is_module: bool = False
    definition: Step | None = None
    """The statement that defined it, if it is a function, a class or an instance of one."""


class Trace:
    """The reads and writes of every cell, and each variable's final version."""

    def __init__(self, cells: Iterable[Cell], *, by_statement: bool = False) -> None:
        """With `by_statement`, each top-level statement counts as a cell of its own."""
        self.cell_traces: list[CellTrace] = []
        self.final: dict[str, Origin] = {}
        self.imports: dict[str, str] = {}
        self._objects: dict[str, _Object] = {}
        for cell in cells:
            steps = steps_of(python_of(cell)) or ()
            for group in [(step,) for step in steps] if by_statement else [steps]:
                self.cell_traces.append(CellTrace(cell))
                for step in group:
                    self._run(step, self.cell_traces[-1])

    def _run(self, step: Step, traced: CellTrace) -> None:
        self.imports |= step.imports
        reachable = list(self._reachable_effects(step))
        binds = {name for effects in reachable for name in effects.binds}
        mutated = {name for effects in reachable for name in self._mutated_names(effects)}
        inputs = {
            name for effects in reachable for name in (*effects.reads, *effects.optional_reads)
        }
        # A function that is mentioned may not be called, or may not reach its `global` line.
        inputs |= (binds - step.now.binds.keys()) | mutated
        self._record_missing(step, reachable, traced)
        if any(name not in self._objects for name in step.now.reads.keys() - PREDEFINED):
            inputs.add(ANYTHING)
        if ANYTHING in binds:
            inputs.add(ANYTHING)
        is_random = self._record_randomness(step, reachable, inputs, binds, traced)
        versions = frozenset((name, self._read(name, traced)) for name in inputs)
        # Unseeded random calls give new values whenever their cell is edited and run again.
        version = hash((step.digest, versions, is_random and traced.cell.source))
        for name in mutated:
            self._write(name, version, traced)
        new_objects = {name: self._object_for(name, step) for name in binds}
        for name, value in new_objects.items():
            self._unbind(name)
            self._objects[name] = value
            value.names.add(name)
            self._write(name, hash(step.imports[name]) if name in step.imports else version, traced)
        for name in step.deletes:
            self._unbind(name)
            self._write(name, None, traced)

    def _reachable_effects(
        self, step: Step, only_called: bool = False, only_certain: bool = False
    ) -> Iterator[Effects]:
        """The statement's own effects, then those of the notebook's functions that it may call."""
        pending, seen = [step.now], set()
        while pending:
            yield (effects := pending.pop())
            names = (
                effects.certain_reads if only_certain else (*effects.reads, *effects.optional_reads)
            )
            for name in names:
                definition = self._objects[name].definition if name in self._objects else None
                if not definition or id(definition) in seen:
                    continue
                if only_called and (
                    definition.callables.get(name, True)
                    or all(c.path != (name,) for c in effects.calls)
                ):
                    continue
                seen.add(id(definition))
                pending.append(definition.later)

    def _mutated_names(self, effects: Effects) -> Iterator[str]:
        names = effects.mutates | effects.assigns_into
        for call in effects.calls:
            callee = self._objects.get(call.path[0])
            if callee and callee.definition and callee.definition.mutated_arguments:
                passed = call.arguments
                if len(call.path) > 1:
                    passed = {k + 1 if isinstance(k, int) else k: v for k, v in passed.items()}
                    passed[0] = call.path[0]
                mutated_arguments = callee.definition.mutated_arguments
                names |= {
                    name
                    for key, name in passed.items()
                    if (call.path[-1], key) in mutated_arguments
                }
        for name in names:
            value = self._objects.get(name)
            is_rebound = name in effects.binds and name not in effects.reads
            if value and not is_rebound and (not value.is_module or name in effects.assigns_into):
                yield from value.names

    def _record_missing(self, step: Step, reachable: list[Effects], traced: CellTrace) -> None:
        if ANYTHING in self._objects or ANYTHING in step.now.binds:
            return
        for effects in reachable:
            for name, line in effects.reads.items():
                if name in self._objects or name in PREDEFINED:
                    continue
                if effects is step.now:
                    # In a loop, a later line may have bound it in an earlier iteration.
                    if effects.binds.get(name, 0) <= line and name not in effects.optional_reads:
                        traced.missing.setdefault(name, line)
                elif not any(name in other.binds for other in reachable):
                    is_called = any(
                        e is effects for e in self._reachable_effects(step, only_called=True)
                    )
                    missing = traced.missing if is_called else traced.maybe_missing
                    missing.setdefault(name, step.line)
                if name in traced.missing and name in effects.certain_reads:
                    called = self._reachable_effects(step, only_called=True, only_certain=True)
                    if any(e is effects for e in called):
                        traced.certainly_missing.add(name)

    def _record_randomness(
        self,
        step: Step,
        reachable: list[Effects],
        inputs: set[str],
        binds: set[str],
        traced: CellTrace,
    ) -> bool:
        """Model each seeded generator as a variable. Return whether any call is unseeded."""
        all_calls = [call for effects in reachable for call in effects.calls]
        seeded = {
            f"<{library}>"
            for call in all_calls
            for library in calls.rngs_seeded(call, self.imports)
        }
        binds |= seeded
        unseeded_before = len(traced.unseeded)
        for call in all_calls:
            library = calls.rng_used(call, self.imports)
            if library is None or (name := f"<{library}>") in seeded:
                continue
            inputs.add(name)
            if name in self._objects:
                binds.add(name)
            else:
                line = call.line if call in step.now.calls else step.line
                traced.unseeded.append((line, ".".join(filter(None, call.path))))
        return len(traced.unseeded) > unseeded_before

    def _object_for(self, name: str, step: Step) -> _Object:
        if name in step.imports:
            return _Object(is_module=True)
        if name in step.callables:
            return _Object(definition=step)
        source_name, is_called = step.source
        source = self._objects.get(source_name)
        if source and name in step.now.binds and name.isidentifier():
            if not is_called and not source.is_module:
                return source
            if source.definition and source.definition.callables.get(source_name):
                return _Object(definition=source.definition)
        # After `a += b`, or a binding in one branch, it may be the object that it was.
        if name in step.now.optional_reads or (
            name in step.now.assigns_into and name in step.now.reads
        ):
            return self._objects.get(name) or _Object()
        return _Object()

    def _unbind(self, name: str) -> None:
        if value := self._objects.pop(name, None):
            value.names.discard(name)

    def _read(self, name: str, traced: CellTrace) -> int | None:
        origin = self.final.get(name, UNDEFINED)
        if name not in traced.writes and origin.writer is not None:
            traced.reads[name] = origin
        return origin.version

    def _write(self, name: str, version: int | None, traced: CellTrace) -> None:
        traced.writes[name] = version
        self.final[name] = Origin(version, len(self.cell_traces) - 1)
