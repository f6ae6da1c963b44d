"""What is known about the variables of both runs, from their last values and from traces."""

import ast
import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Collection

from reasonix_nb.verification import statements
from reasonix_nb.verification.comparison import items, names
from reasonix_nb.verification.comparison.holdings import CONTAINERS, Holding, holdings
from reasonix_nb.verification.comparison.traces import Computed
from reasonix_nb.verification.comparison.values import Values
from reasonix_nb.verification.fingerprints import fingerprint, general_kind, kind_of
from reasonix_nb.verification.record import COLUMNS, TAKEN, Node, Trace
from reasonix_nb.verification.sides import Side

Traces = Callable[[Collection[str], Collection[int]], tuple[Trace, Trace]]
"""Runs both sides again, tracing these kinds of value, and large ones of these lengths."""

_SEQUENCES = {"sequence", "array", "Series", "column", "Index"}
_SAME_FOR_ANY_ROWS = {TAKEN, ".columns", ".dtypes", ".dtype", ".name"}
_COLLECTIONS = ("list", "tuple", "dict")


class Evidence:
    """The runs are traced only when `before` or `after` is first asked for."""

    def __init__(
        self,
        old: dict[str, Node],
        new: dict[str, Node],
        unchanged: set[str],
        sides: tuple[Side, Side],
        values: Values,
        traces: Traces,
    ) -> None:
        self.old, self.values = old, values
        self._sides, self._traces = sides, traces
        self.original, self.draft = (side.flow for side in sides)
        self._all = holdings(new, values.new_items)
        self.variables = {each.path: each for each in self._all if not each.parent}
        self.edited = [each for each in self._all if each.variable not in unchanged]
        """The draft's values, outside the variables that are as they were."""
        self.candidates = list(filter(self._may_be_variable, self.edited))
        """Those that may be a variable of the original under a new name."""
        self._children: dict[Holding | None, list[Holding]] = defaultdict(list)
        self._by_outline: dict[object, list[Holding]] = defaultdict(list)
        for each in self._all:
            self._children[each.parent].append(each)
            self._by_outline[_outline(each.node)].append(each)
        self._unchanged = unchanged
        self.keepers = {name: self._find_keepers(name) for name in old if name not in unchanged}
        """For each other variable, the places that hold its value, the best name first."""
        self._kept: dict[Holding, list[str]] = defaultdict(list)
        for name, keepers in self.keepers.items():
            for each in keepers:
                self._kept[each].append(name)
        fields = (each for each in self.edited if each.parent and each.is_field)
        self._copies = Counter(each.key for each in (*fields, *self.variables.values()))
        self._surplus = Counter(each.key for each in self.variables.values())
        self._surplus.subtract(map(fingerprint, old.values()))
        self.is_new = functools.cache(self._is_new)

    def _may_be_variable(self, holding: Holding) -> bool:
        if holding.is_internal or holding.path in self.old:
            return False
        # Of what a library's object holds, only another object was ever a variable.
        outer = {e.node.kind for e in holding.ancestors if not e.node.blob} - {
            *CONTAINERS,
            "SimpleNamespace",
        }
        is_object = bool(holding.node.parts) and holding.node.kind not in CONTAINERS
        is_notebooks = is_object or outer <= self._draft_names
        return is_notebooks and not self.draft.is_loop_variable(holding.variable)

    @functools.cached_property
    def _draft_names(self) -> set[str]:
        """Those of its own classes among them."""
        trees = self._sides[1].file_trees
        classes = {n.name for tree in trees for n in ast.walk(tree) if isinstance(n, ast.ClassDef)}
        defining = (
            each for each in self.draft.statements if not isinstance(each.node, ast.ImportFrom)
        )
        return classes.union(*(each.writes for each in defining))

    def _find_keepers(self, name: str) -> list[Holding]:
        node = self.old[name]
        places = self._by_outline.get(_outline(node), [])
        if is_commonplace(node):
            places = [each for each in places if self._is_put_there(name, each)]
        if any(each.node.digest == node.digest for each in places):
            places = [e for e in places if e.node.digest == node.digest or e.node.kind != node.kind]
        found = (each for each in places if self.values.are_alike(node, each.node))
        return sorted(
            found, key=lambda e: (-names.similarity(name, e.path), self.draft.is_result(e.variable))
        )

    def _is_put_there(self, name: str, place: Holding) -> bool:
        """A commonplace value would be found somewhere by chance."""
        if place.variable in self._unchanged:
            return False
        if not place.parent or names.similarity(name, place.path):
            return True
        return self.original.is_result(name) and (place.is_in_containers or not place.parent.parent)

    def claim(self, holding: Holding) -> str | None:
        """The original's variable whose value it is, unless a better place holds that too."""
        claims = (name for name in self._kept.get(holding, ()) if self.keepers[name][0] is holding)
        return max(claims, key=lambda name: names.similarity(name, holding.path), default=None)

    def owners(self, holding: Holding) -> set[str]:
        """The names under which the original had this value, at its end or earlier."""
        return {*self._old_names.get(holding.key, ()), *self._kept.get(holding, ())}

    @functools.cached_property
    def _old_names(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for each in self.before.bindings:
            found[each.value].append(each.name)
        for name, node in self.old.items():
            found[fingerprint(node)].append(name)
        return found

    def _is_new(self, holding: Holding) -> bool:
        """Whether the original never computed it."""
        node = holding.node
        if holding in self._kept or self.is_part_of_known(holding) or node in self.before:
            return False
        is_collection = node.kind in _COLLECTIONS and not node.blob and not holding.shape
        return not is_collection or any(map(self.is_new, self._children[holding]))

    def is_part_of_known(self, holding: Holding) -> bool:
        return any(
            each in self._kept or (each.node.kind not in _COLLECTIONS and each.node in self.before)
            for each in holding.ancestors
        )

    def is_duplicate(self, holding: Holding) -> bool:
        """Whether the draft holds this value in more places than the original did."""
        is_elsewhere = self._copies[holding.key] > holding.is_field
        is_extra = bool(holding.parent) or self._surplus[holding.key] > 0
        is_converted = holding in self._kept and not self.claim(holding)
        return ((is_elsewhere and is_extra) or is_converted) and not is_commonplace(holding.node)

    def is_spare(self, holding: Holding) -> bool:
        """Whether it is a further name for a value that another variable holds."""
        return (
            not holding.parent and self._copies[holding.key] > 1 and self._surplus[holding.key] > 0
        )

    def is_selection(self, table: Node, wider: Node) -> bool:
        """Whether `wider` is the table with more columns, which the original has somewhere."""
        if table.kind != "DataFrame" or not table.parts.keys() < wider.parts.keys():
            return False
        labels = {label for node in self.old.values() for label in node.parts}
        is_inside = all(
            p.digest == wider.parts[k].digest for k, p in table.parts.items() if k != COLUMNS
        )
        return is_inside and labels.issuperset(wider.parts)

    def is_unread(self, holding: Holding) -> bool:
        """Whether nothing in the draft reads it, so that no output vouches for it."""
        if holding.parent and holding.is_field:
            return TAKEN not in self.after.uses(holding.node) or self.is_duplicate(holding)
        if holding.parent:
            return self.is_unread(holding.parent)
        return self.draft.is_unread(holding.variable)

    def took_over(self, node: Node, other: Node) -> bool:
        """Whether the draft does with `other` something that the original did with `node`."""
        lost = self.before.uses(node).keys() - self.after.uses(node).keys() - _SAME_FOR_ANY_ROWS
        was, now = self.before.uses(other), self.after.uses(other)
        return any(now.get(operation, 0) > was.get(operation, 0) for operation in lost)

    @functools.cached_property
    def local_names(self) -> set[str]:
        """The names that the draft's functions bind."""
        nodes = self._sides[1].nodes()
        functions = (node for node in nodes if isinstance(node, statements.FUNCTIONS))
        return {name for node in functions for name in statements.names(node, ast.Store)}

    @functools.cached_property
    def _traced(self) -> tuple[Trace, Trace]:
        nodes = [*(self.old[name] for name in self.keepers), *(each.node for each in self.edited)]
        kinds = {general_kind(node.kind) for node in nodes}
        return self._traces(sorted(kinds), sorted(set(map(_length, nodes))))

    @functools.cached_property
    def before(self) -> Computed:
        final = holdings(self.old, self.values.old_items)
        return Computed(self._traced[0], self._sides[0], (each.node for each in final))

    @functools.cached_property
    def after(self) -> Computed:
        return Computed(self._traced[1], self._sides[1], ())


def _outline(node: Node) -> object:
    """Equal for any two values that can be alike, so that few need comparing."""
    if (shape := items.shape(node)) is not None:
        return shape
    return (node.kind, node.text) if node.parts or node.blob else fingerprint(node)


def _length(node: Node) -> int:
    return next(filter(None, map(items.shape, (node, *reversed(node.parts.values())))), (0,))[0]


def is_bulk(node: Node) -> bool:
    """Unlike a number or a short text, it does not turn up by chance."""
    return bool(node.parts or node.blob)


def is_commonplace(node: Node) -> bool:
    return not is_bulk(node) and (len(node.text) <= 4 or node.kind == "str")


def is_comparable(node: Node, holding: Holding) -> bool:
    kinds = {kind_of(node), holding.kind}
    is_flat = kinds <= _SEQUENCES and holding.shape is not None and items.shape(node) is not None
    return len(kinds) == 1 or is_flat
