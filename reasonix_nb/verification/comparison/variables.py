"""Find what became of each of the original's variables.

A *result* is a value that nothing reads: the draft must still hold it, unless it simply no longer
computes it. *Scratch* only feeds other values, and may move or vanish. Either is compared in full
with its counterpart, wherever the draft has one.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from reasonix_nb.verification.comparison import counterparts, names
from reasonix_nb.verification.comparison.evidence import Evidence, Traces
from reasonix_nb.verification.comparison.holdings import Holding
from reasonix_nb.verification.comparison.located import Located
from reasonix_nb.verification.comparison.values import ABSENT, Values, summary
from reasonix_nb.verification.record import Node, Record
from reasonix_nb.verification.report import Difference
from reasonix_nb.verification.sides import Side


@dataclass
class Variables:
    old: Record
    new: Record
    original: Side
    draft: Side
    values: Values
    traces: Traces
    equal: int = 0
    pairs: dict[str, str] = field(default_factory=dict)
    doubts: list[tuple[str, str]] = field(default_factory=list)
    scratch_gone: list[str] = field(default_factory=list)
    results_deleted: list[str] = field(default_factory=list)

    def differences(self) -> Iterator[Located]:
        old, new = _data(self.old, self.original), _data(self.new, self.draft)
        unchanged = {
            name
            for name in old
            if name in new and not self.values.differ(name, old[name], new[name])
        }
        self.equal = sum(old[name].kind != "opaque" for name in unchanged)
        if len(unchanged) == len(old):
            return
        sides = self.original, self.draft
        yield from self._follow(Evidence(old, new, unchanged, sides, self.values, self.traces))

    def _follow(self, known: Evidence) -> Iterator[Located]:
        taken: set[Holding] = set()
        for name in sorted(known.keepers, key=lambda name: -_best_match(known, name)):
            node, keepers = known.old[name], known.keepers[name]
            if other := counterparts.changed(known, name, taken):
                taken.add(other)
                label = name if other.path == name else f"{name} (now {other.path})"
                for difference in self.values.compare(label, node, other.node):
                    yield self._located(name, other, difference)
            elif keepers and not known.original.is_loop_variable(name):
                self.equal += node.kind != "opaque"
                self.pairs[name] = keepers[0].path
            elif not known.original.is_result(name):
                self.scratch_gone.append(name)
            elif why := counterparts.why_not_deleted(known, name):
                difference = Difference(None, name, summary(node), ABSENT, detail=why)
                yield self._located(name, None, difference)
            else:
                self.results_deleted.append(name)
        moved = [name for name in self.pairs if known.keepers[name][0].parent]
        lost = [n for n in (*self.scratch_gone, *moved) if not known.original.is_loop_variable(n)]
        self.doubts = list(counterparts.doubts(known, lost, taken))

    def _located(self, name: str, other: Holding | None, difference: Difference) -> Located:
        variable = other.variable if other else None
        cell = self.new.set_in.get(variable or "")
        key = "variable", name, difference.column
        return Located(key, self.old.set_in.get(name), cell, difference, variable)


def _best_match(known: Evidence, name: str) -> float:
    """Similar names pair first."""
    fields = (each for each in known.candidates if each.is_field and not known.keepers[name])
    return max((names.similarity(name, each.path) for each in fields), default=0)


def _data(record: Record, side: Side) -> dict[str, Node]:
    """Without timers. A function counts if it was assigned to a name, not if it was imported."""
    return {
        name: node
        for name, node in record.variables.items()
        if node.kind != "code" or side.flow.assignments(name)
        if node.kind != "float" or name not in (side.real_times or ())
    }
