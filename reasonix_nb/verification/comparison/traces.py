"""Questions about the values that a run computed on its way."""

import ast
from collections import defaultdict
from collections.abc import Iterable
from typing import TypeGuard

from reasonix_nb.verification import fingerprints
from reasonix_nb.verification.fingerprints import fingerprint
from reasonix_nb.verification.record import Binding, Node, Trace
from reasonix_nb.verification.sides import Side


class Computed:
    def __init__(self, trace: Trace, side: Side, final: Iterable[Node]) -> None:
        self._uses, self._first_seen = trace.uses, trace.first_seen
        self._order = {key: position for position, key in enumerate(trace.first_seen)}
        self.bindings = trace.bindings
        self._history: dict[str, list[Binding]] = defaultdict(list)
        for binding in trace.bindings:
            if not binding.function:
                self._history[binding.name].append(binding)
        literals = {node.value for node in side.nodes() if isinstance(node, ast.Constant)}
        self._texts = set(map(repr, literals))
        self._keys = {fingerprints.of_number(n) for n in literals if _is_number(n)}
        for node in final:
            self._keys.update([fingerprint(node), *fingerprints.columns(node)])

    def __contains__(self, node: Node) -> bool:
        """A table counts if each of its columns was computed, in whatever table."""
        if self.has_key(fingerprint(node)) or (not node.parts and node.text in self._texts):
            return True
        columns = fingerprints.columns(node)
        return bool(columns) and all(map(self.has_key, columns))

    def has_key(self, key: str) -> bool:
        return key in self._first_seen or key in self._keys

    def uses(self, node: Node) -> dict[str, int]:
        return self._uses.get(fingerprint(node), {})

    def statement_of(self, node: Node) -> int | None:
        """The top-level statement that first computed it."""
        return self._first_seen.get(fingerprint(node))

    def came_before(self, one: Node, other: Node) -> bool:
        return 0 <= self._order.get(fingerprint(one), -1) < self._order.get(fingerprint(other), -1)

    def history(self, name: str) -> list[Binding]:
        """What a variable of the notebook held, in order."""
        return self._history.get(name, [])

    def after(self, name: str, node: Node, inside: str = "") -> list[Binding] | None:
        """What the variable held after it last had this value `inside`. None if it never did."""
        history, key = self.history(name), fingerprints.data_key(node)
        positions = [n for n, binding in enumerate(history) if binding.contents.get(inside) == key]
        return history[positions[-1] + 1 :] if positions else None

    def last_assignment(self, name: str) -> Binding | None:
        return next((each for each in reversed(self.history(name)) if each.how != "read"), None)


def _is_number(value: object) -> TypeGuard[float]:
    return type(value) is float or (type(value) is int and value.bit_length() < 1000)
