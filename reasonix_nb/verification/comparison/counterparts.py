"""Which of the draft's values stands for a variable of the original."""

import ast
import difflib
import functools
import re
from collections.abc import Callable, Collection

from reasonix_nb.verification.comparison import items, names
from reasonix_nb.verification.comparison.holdings import Holding, holdings
from reasonix_nb.verification.comparison.traces import Computed
from reasonix_nb.verification.comparison.values import Values
from reasonix_nb.verification.fingerprints import fingerprint, general_kind, kind_of
from reasonix_nb.verification.record import Node, Trace
from reasonix_nb.verification.sides import Side

Traces = Callable[[Collection[str], Collection[int]], tuple[Trace, Trace]]
"""Runs both sides again, tracing these kinds of value, and large ones of these lengths."""

_NUMBER = re.compile(r"\b\d[\d._]*")
_SEQUENCES = {"sequence", "array", "Series", "column", "Index"}


class Counterparts:
    """The runs are traced only if names and final values leave a question open."""

    def __init__(
        self,
        old: dict[str, Node],
        new: dict[str, Node],
        unchanged: set[str],
        sides: tuple[Side, Side],
        values: Values,
        traces: Traces,
    ) -> None:
        self._old, self._unchanged, self._values, self._traces = old, unchanged, values, traces
        self._sides = sides
        self._original, self._draft = (side.flow for side in sides)
        self._all = holdings(new, values.new_items)
        self._named = {each.path: each for each in self._all if not each.parent}
        self._edited = [each for each in self._all if each.variable not in unchanged]
        self._keepers = {name: self._find_keepers(name) for name in old if name not in unchanged}

    def keeper(self, name: str) -> Holding | None:
        """Where the draft holds the variable's value."""
        return next(iter(self._keepers[name]), None)

    def changed(self, name: str) -> Holding | None:
        """The draft's value that has taken the variable's place, and differs from it."""
        own = self._named.get(name)
        if own and not self._is_only_the_name(name, own):
            return own
        node = self._old[name]
        if self._original.is_loop_variable(name):
            return None
        others = [
            each
            for each in self._edited
            if each is not own
            and each not in self._keepers[name]
            and _is_comparable(node, each)
            and not self._draft.is_loop_variable(each.variable)
        ]
        others.sort(key=lambda each: -names.similarity(name, each.path))
        test = self._is_misplaced if self._keepers[name] else self._has_replaced
        return next((each for each in others if test(name, each)), None)

    def why_not_deleted(self, name: str) -> str:
        """For a result that the draft does not hold. Empty if its statement is simply gone."""
        node = self._old[name]
        if not _is_commonplace(node) and self._after.has_key(fingerprint(node)):
            return "the draft computes it, but does not keep it"
        for each in self._after.bindings:
            is_new = each.kind == kind_of(node) and not self._before.has_key(each.value)
            if each.function and (each.name == name or (each.how == "discarded" and is_new)):
                return f"the draft does not keep it, and {each.function} drops its {each.name}"
        for other in self._edited:
            if self._draft.is_result(other.variable) and self._is_new(other) and not other.parent:
                return f"the draft does not keep it, and has a new result, {other.path}"
        return ""

    # Where an equal value is.

    def _find_keepers(self, name: str) -> list[Holding]:
        """The most similar name first."""
        node = self._old[name]
        places = self._all
        if _is_commonplace(node):
            # It would be found somewhere by chance.
            places = [
                e for e in self._edited if e.is_in_containers or names.similarity(name, e.path)
            ]
        found = [each for each in places if self._values.are_alike(node, each.node)]
        return sorted(found, key=lambda each: -names.similarity(name, each.path))

    def _claim(self, holding: Holding) -> str | None:
        """The original's variable whose value it is, unless a better place holds that too."""
        claims = (name for name, keepers in self._keepers.items() if keepers[:1] == [holding])
        return max(claims, key=lambda name: names.similarity(name, holding.path), default=None)

    # A name that both sides use, for different values.

    def _is_only_the_name(self, name: str, own: Holding) -> bool:
        """Whether the draft uses the name for something other than the variable's last value."""
        node, keepers = self._old[name], self._keepers[name]
        if any(own in each.ancestors for each in keepers) and not items.shape(own.node):
            return own.node.kind != "tuple"
        if self._original.is_loop_variable(name):
            return True
        if self._draft.is_loop_variable(own.variable):
            return any(each is not own for each in keepers) or not self._draft.assignments(own.path)
        if own in keepers or (not keepers and self._original.is_result(name)):
            return False
        return not self._took_over(node, own.node) and (
            self._is_earlier_value(name, own)
            or self._is_later_iteration(name, own)
            or self._is_repurposed(name, own)
        )

    def _is_earlier_value(self, name: str, holding: Holding) -> bool:
        """The original used the name again afterwards, and the draft does without that."""
        later = self._before.after(name, holding.node)
        if not later:
            return False
        assigned = self._after.last_assignment(holding.variable)
        rebinding = next((each for each in later if each.how != "read"), None)
        if self._keepers[name]:
            return True
        if not rebinding or (
            assigned and not holding.parent and assigned.output > rebinding.output
        ):
            return False
        return self._old[name] in self._after or any(each.how == "assigned" for each in later)

    def _is_later_iteration(self, name: str, holding: Holding) -> bool:
        """A loop of the draft's gave the name this value, and then the next block's."""
        last, key = self._after.last_assignment(holding.path), fingerprint(self._old[name])
        history = self._after.history(holding.path)
        rounds = [n for n, each in enumerate(history) if last and each.site == last.site]
        had_it = len(rounds) > 1 and any(e.value == key for e in history[rounds[0] : rounds[-1]])
        return had_it and bool(last and last.how == "assigned") and holding.node in self._before

    def _is_repurposed(self, name: str, holding: Holding) -> bool:
        """The name has passed to another of the original's values."""
        node, keeper, claim = self._old[name], self.keeper(name), self._claim(holding)
        is_other_kind = not _is_comparable(node, holding)
        if not claim and not (is_other_kind and holding.node in self._before):
            return False
        if keeper:
            return not (claim and self._is_swap(name, keeper, claim, holding))
        return not self._draft.is_result(holding.variable) and (
            is_other_kind or node in self._after
        )

    @staticmethod
    def _is_swap(name: str, keeper: Holding, other: str, holding: Holding) -> bool:
        """Whether each of two variables' values is under the name that suits the other."""
        similarity = names.similarity
        is_crossed = similarity(other, keeper.path) > similarity(other, holding.path)
        return is_crossed and similarity(name, holding.path) > similarity(name, keeper.path)

    # A value under another name.

    def _is_misplaced(self, name: str, holding: Holding) -> bool:
        """The draft holds the value, but the name that suits it holds another."""
        keeper, claim = self._keepers[name][0], self._claim(holding)
        if names.similarity(name, holding.path) <= names.similarity(name, keeper.path):
            return False
        if claim:
            return self._is_swap(name, keeper, claim, holding)
        if not holding.parent and names.is_respelling(name, holding.path, holding.label):
            return not self._is_only_the_name(name, holding)
        return _is_commonplace(self._old[name]) and self._is_new(holding)

    def _has_replaced(self, name: str, holding: Holding) -> bool:
        node, similarity = self._old[name], names.similarity(name, holding.path)
        if not holding.parent and names.is_respelling(name, holding.path, holding.label):
            is_taken = holding.path in self._old or self._is_named_for_its_value(name, holding)
            return not is_taken and not self._is_only_the_name(name, holding)
        if not holding.is_in_containers and any(map(self._is_accounted_for, holding.ancestors)):
            return False
        is_alike = _has_same_structure(node, holding.node)
        is_named_alike = similarity >= 0.5 or names.has_same_noun(name, holding.label)
        has_same_code = not holding.parent and self._has_similar_code(name, holding.path)
        is_result = self._original.is_result(name)
        is_unread = bool(holding.parent) or self._draft.is_result(holding.variable)
        if not (is_alike or is_named_alike or has_same_code):
            return False
        if self._is_new(holding):
            return (
                similarity >= 0.5
                or (is_named_alike and (is_alike or is_unread))
                or (has_same_code and (is_alike or is_result))
                or (is_alike and self._took_over(node, holding.node))
                or (is_alike and self._after.after(holding.path, node) is not None)
                or self._values.share_most(node, holding.node)
            )
        if any(map(self._is_accounted_for, holding.ancestors)):
            return False
        # The original computed it too, so it is wrong only if it is in the wrong place.
        if is_alike and node in self._after and self._took_over(node, holding.node):
            return True
        is_suspect = is_named_alike or (has_same_code and is_result)
        return (
            is_suspect
            and is_alike
            and is_unread
            and not self._is_named_for_its_value(name, holding)
        )

    def _is_named_for_its_value(self, name: str, holding: Holding) -> bool:
        """Whether the original had this value under a name that suits it no less than `name`."""
        key, similarity = fingerprint(holding.node), names.similarity(name, holding.path)
        owners = {each.name for each in self._before.bindings if each.value == key}
        owners.update(filter(None, [self._claim(holding)]))
        owners.update(n for n in self._unchanged if fingerprint(self._old[n]) == key)
        copies = [each for each in self._edited if each.node.digest == holding.node.digest]
        return any(
            names.similarity(owner, holding.path) >= similarity
            and (owner != name or holding is copies[0])
            for owner in owners
        )

    def _is_accounted_for(self, holding: Holding) -> bool:
        is_container = holding.node.kind in ("list", "tuple", "dict")
        return bool(self._claim(holding)) or (not is_container and holding.node in self._before)

    def _is_new(self, holding: Holding) -> bool:
        """Whether the original never computed it."""
        if any(holding in keepers for keepers in self._keepers.values()):
            return False
        if any(map(self._is_accounted_for, holding.ancestors)) or holding.node in self._before:
            return False
        inner = [each for each in self._edited if each.parent is holding]
        is_container = holding.node.kind in ("list", "tuple", "dict") and not holding.node.blob
        return not is_container or bool(items.shape(holding.node)) or any(map(self._is_new, inner))

    def _took_over(self, node: Node, other: Node) -> bool:
        """Whether the draft does with `other` something that the original did with `node`."""
        lost = self._before.uses(node).keys() - self._after.uses(node).keys()
        was, now = self._before.uses(other), self._after.uses(other)
        return any(now.get(operation, 0) > was.get(operation, 0) for operation in lost)

    def _has_similar_code(self, name: str, other: str) -> bool:
        was, now = _code(self._original.assignments(name)), _code(self._draft.assignments(other))
        return any(difflib.SequenceMatcher(None, a, b).ratio() > 0.75 for a in was for b in now)

    # What the runs computed.

    @functools.cached_property
    def _traced(self) -> tuple[Trace, Trace]:
        nodes = [*(self._old[name] for name in self._keepers), *(e.node for e in self._edited)]
        lengths = {_length(node) for node in nodes}
        return self._traces(sorted({general_kind(node.kind) for node in nodes}), sorted(lengths))

    @functools.cached_property
    def _before(self) -> Computed:
        final = holdings(self._old, self._values.old_items)
        return Computed(self._traced[0], self._sides[0], (each.node for each in final))

    @functools.cached_property
    def _after(self) -> Computed:
        return Computed(self._traced[1], self._sides[1], ())


def _code(values: list[ast.expr]) -> list[str]:
    """Literals all look alike."""
    computed = (v for v in values if any(isinstance(node, ast.Name) for node in ast.walk(v)))
    return [_NUMBER.sub("0", ast.unparse(value))[:500] for value in computed]


def _length(node: Node) -> int:
    return next(filter(None, map(items.shape, (node, *reversed(node.parts.values())))), (0,))[0]


def _is_commonplace(node: Node) -> bool:
    return not node.parts and not node.blob and len(node.text) <= 4


def _is_comparable(node: Node, holding: Holding) -> bool:
    kinds = {kind_of(node), holding.kind}
    are_flat = kinds <= _SEQUENCES and items.shape(node) and items.shape(holding.node)
    return len(kinds) == 1 or bool(are_flat)


def _has_same_structure(old: Node, new: Node) -> bool:
    if items.shape(old) or items.shape(new) or not (old.parts and new.parts):
        return items.shape(old) == items.shape(new)
    labels = [{label for label in node.parts if label[:1] != "("} for node in (old, new)]
    return 2 * len(labels[0] & labels[1]) >= len(labels[0] | labels[1])
