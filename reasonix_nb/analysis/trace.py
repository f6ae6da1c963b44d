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
    version: int | None
    """None for a name that is not defined."""
    writer: int | None
    """The index of the last cell that bound, changed or deleted it."""


UNDEFINED = Origin(None, None)


@dataclass(slots=True)
class Visit:
    """One cell's part in the trace."""

    cell: Cell
    reads: dict[str, Origin] = field(default_factory=dict)
    writes: dict[str, int | None] = field(default_factory=dict)
    missing: dict[str, int] = field(default_factory=dict)
    """Names that it needs and that nothing above defines, with the line."""
    may_miss: dict[str, int] = field(default_factory=dict)
    """The same for the methods and callbacks that it mentions, which it may not call."""
    unseeded: list[tuple[int, str]] = field(default_factory=list)
    """The line and the function of each random draw that no seed governs."""


@dataclass(slots=True, eq=False)
class _Object:
    names: set[str] = field(default_factory=set)
    is_module: bool = False
    code: Step | None = None
    """The statement that defined it, if it is a function, a class or an instance of one."""


class Trace:
    def __init__(self, cells: Iterable[Cell]) -> None:
        self.visits: list[Visit] = []
        self.final: dict[str, Origin] = {}
        self.imports: dict[str, str] = {}
        self._objects: dict[str, _Object] = {}
        for cell in cells:
            self.visits.append(Visit(cell))
            for step in steps_of(python_of(cell)) or ():
                self._run(step, self.visits[-1])

    def _run(self, step: Step, visit: Visit) -> None:
        self.imports |= step.imports
        reached = list(self._reached(step))
        binds = {name for effects in reached for name in effects.binds}
        changed = {name for effects in reached for name in self._changed(effects)}
        inputs = {name for effects in reached for name in (*effects.reads, *effects.peeks)}
        # A function that is mentioned may not be called, or may not reach its `global` line.
        inputs |= (binds - step.now.binds.keys()) | changed
        self._note_missing(step, reached, visit)
        if any(name not in self._objects for name in step.now.reads.keys() - PREDEFINED):
            inputs.add(ANYTHING)
        if ANYTHING in binds:
            inputs.add(ANYTHING)
        is_random = self._note_randomness(step, reached, inputs, binds, visit)
        versions = frozenset((name, self._read(name, visit)) for name in inputs)
        # Unseeded draws come out differently whenever their cell is edited and run again.
        made = hash((step.digest, versions, is_random and visit.cell.source))
        for name in changed:
            self._write(name, made, visit)
        made_objects = {name: self._object_for(name, step) for name in binds}
        for name, value in made_objects.items():
            self._unbind(name)
            self._objects[name] = value
            value.names.add(name)
            self._write(name, hash(step.imports[name]) if name in step.imports else made, visit)
        for name in step.deletes:
            self._unbind(name)
            self._write(name, None, visit)

    def _reached(self, step: Step, only_called: bool = False) -> Iterator[Effects]:
        """The statement's own effects, then those of the notebook's functions that it may call."""
        waiting, seen = [step.now], set()
        while waiting:
            yield (effects := waiting.pop())
            for name in (*effects.reads, *effects.peeks):
                code = self._objects[name].code if name in self._objects else None
                if not code or id(code) in seen:
                    continue
                if only_called and (
                    code.callables.get(name, True) or all(c.path != (name,) for c in effects.calls)
                ):
                    continue
                seen.add(id(code))
                waiting.append(code.later)

    def _changed(self, effects: Effects) -> Iterator[str]:
        names = effects.mutates | effects.assigns_into
        for call in effects.calls:
            callee = self._objects.get(call.path[0])
            if callee and callee.code and callee.code.changed_arguments:
                passed = call.arguments
                if len(call.path) > 1:
                    passed = {k + 1 if isinstance(k, int) else k: v for k, v in passed.items()}
                    passed[0] = call.path[0]
                changes = callee.code.changed_arguments
                names |= {name for key, name in passed.items() if (call.path[-1], key) in changes}
        for name in names:
            value = self._objects.get(name)
            is_rebound = name in effects.binds and name not in effects.reads
            if value and not is_rebound and (not value.is_module or name in effects.assigns_into):
                yield from value.names

    def _note_missing(self, step: Step, reached: list[Effects], visit: Visit) -> None:
        if ANYTHING in self._objects:
            return
        for effects in reached:
            for name, line in effects.reads.items():
                if name in self._objects or name in PREDEFINED:
                    continue
                if effects is step.now:
                    # In a loop, a later line may have bound it on an earlier round.
                    if effects.binds.get(name, 0) <= line and name not in effects.peeks:
                        visit.missing.setdefault(name, line)
                elif not any(name in other.binds for other in reached):
                    is_called = any(e is effects for e in self._reached(step, only_called=True))
                    (visit.missing if is_called else visit.may_miss).setdefault(name, step.line)

    def _note_randomness(
        self, step: Step, reached: list[Effects], inputs: set[str], binds: set[str], visit: Visit
    ) -> bool:
        """Treat each seeded stream as a variable that draws change. True if one is unseeded."""
        made = [call for effects in reached for call in effects.calls]
        seeded = {f"<{stream}>" for call in made for stream in calls.seeds(call, self.imports)}
        binds |= seeded
        known = len(visit.unseeded)
        for call in made:
            stream = calls.draws(call, self.imports)
            if stream is None or (name := f"<{stream}>") in seeded:
                continue
            inputs.add(name)
            if name in self._objects:
                binds.add(name)
            else:
                line = call.line if call in step.now.calls else step.line
                visit.unseeded.append((line, ".".join(filter(None, call.path))))
        return len(visit.unseeded) > known

    def _object_for(self, name: str, step: Step) -> _Object:
        if name in step.imports:
            return _Object(is_module=True)
        if name in step.callables:
            return _Object(code=step)
        source_name, is_called = step.source
        source = self._objects.get(source_name)
        if source and name in step.now.binds and name.isidentifier():
            if not is_called and not source.is_module:
                return source
            if source.code and source.code.callables.get(source_name):
                return _Object(code=source.code)
        # After `a += b`, or a binding in one branch, it may be the object that it was.
        if name in step.now.peeks or (name in step.now.assigns_into and name in step.now.reads):
            return self._objects.get(name) or _Object()
        return _Object()

    def _unbind(self, name: str) -> None:
        if value := self._objects.pop(name, None):
            value.names.discard(name)

    def _read(self, name: str, visit: Visit) -> int | None:
        origin = self.final.get(name, UNDEFINED)
        if name not in visit.writes and origin.writer is not None:
            visit.reads[name] = origin
        return origin.version

    def _write(self, name: str, version: int | None, visit: Visit) -> None:
        visit.writes[name] = version
        self.final[name] = Origin(version, len(self.visits) - 1)
