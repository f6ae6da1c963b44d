"""Whether a value under another name stands for a variable of the original.

Shape alone never makes a pair. A value that the draft goes on to read is vouched for by the
outputs, so it takes strong evidence. One that nothing reads takes less.
"""

import ast
import difflib
import re

from reasonix_nb.verification.comparison import items, names
from reasonix_nb.verification.comparison.evidence import (
    Evidence,
    is_bulk,
)
from reasonix_nb.verification.comparison.holdings import Holding
from reasonix_nb.verification.comparison.reuse import is_later_iteration, shares_only_the_name
from reasonix_nb.verification.fingerprints import data_key, kind_of
from reasonix_nb.verification.record import Node

_NUMBER = re.compile(r"\b\d[\d._]*")


class Pair:
    """A variable of the original, and a value of the draft's under another name."""

    def __init__(self, known: Evidence, name: str, other: Holding) -> None:
        self._known, self._name, self._other = known, name, other
        self._node, self._keepers = known.old[name], known.keepers[name]
        self._similarity = names.similarity(name, other.path)
        self._is_same_noun = names.has_same_noun(name, other.label)
        self._is_named_alike = self._similarity >= 0.5 or self._is_same_noun

    @property
    def _is_shaped_alike(self) -> bool:
        return _has_same_structure(self._node, self._other.node)

    @property
    def is_counterpart(self) -> bool:
        known, other = self._known, self._other
        if other.kind == "number" and not (other.is_field or self._is_named_alike):
            return False
        if self._has_no_name and self._shares_its_history:
            return True
        if not (other.is_field or self._is_named_alike):
            return False
        if self._keepers:
            return self._is_misplaced
        if self._is_respelling and (not other.parent or self._is_changed_under_its_name):
            return self._is_changed_under_its_name
        is_inlined = not known.original.is_computed(self._name) and self._node in known.after
        if (is_inlined and is_bulk(self._node)) or known.is_part_of_known(other):
            return False
        return self._is_wrong_result if known.is_unread(other) else self._is_wrong_input

    @property
    def _is_misplaced(self) -> bool:
        """The draft holds the value somewhere, but not where it belongs."""
        known, other, keeper = self._known, self._other, self._keepers[0]
        is_named_better = self._similarity > names.similarity(self._name, keeper.path)
        if is_named_better and (claim := known.claim(other)) and not known.is_duplicate(other):
            return names.are_swapped((self._name, keeper.path), (claim, other.path))
        if is_named_better and self._is_respelling and not other.parent:
            return self._is_changed_under_its_name
        # A model or a table may hold it by the way.
        is_by_the_way = bool(keeper.parent) and not other.parent and known.is_unread(other)
        is_suspect = (is_named_better and self._is_suggested_by_name) or (
            is_by_the_way and self._is_related
        )
        return (
            is_suspect
            and not known.is_part_of_known(other)
            and known.is_unread(other)
            and self._is_stray
        )

    @property
    def _is_changed_under_its_name(self) -> bool:
        known, other = self._known, self._other
        if other.parent and (known.is_part_of_known(other) or self._name in known.owners(other)):
            return False
        return not (self._suits_its_value or shares_only_the_name(known, self._name, other))

    @property
    def _is_suggested_by_name(self) -> bool:
        """A long path shares words by chance, so it needs the noun or the shape too."""
        is_plausible = not self._other.parent or self._is_same_noun or self._is_shaped_alike
        return self._is_named_alike and is_plausible

    @property
    def _is_related(self) -> bool:
        return self._has_same_code or (self._is_shaped_alike and self._are_made_together)

    @property
    def _is_respelling(self) -> bool:
        other = self._other
        ranks = {len(items.shape(node) or ()) for node in (self._node, other.node)}
        is_named_so = names.is_respelling(self._name, other.path, other.label)
        is_alike = len(ranks) == 1 and (kind_of(self._node) == other.kind or self._is_shaped_alike)
        return other.is_field and is_alike and is_named_so

    @property
    def _suits_its_value(self) -> bool:
        """The original had that value under another name, which is no less like the draft's."""
        owners = self._known.owners(self._other) - {self._name}
        similarities = (names.similarity(owner, self._other.path) for owner in owners)
        return any(0 < each >= self._similarity for each in similarities)

    @property
    def _is_stray(self) -> bool:
        """The original never computed it, or the draft already holds it elsewhere."""
        known, other = self._known, self._other
        return known.is_new(other) or (known.is_duplicate(other) and not self._suits_its_value)

    @property
    def _has_no_name(self) -> bool:
        """No variable of the draft holds the original's value, though a table or a model may."""
        return all(keeper.parent for keeper in self._keepers)

    @property
    def _shares_its_history(self) -> bool:
        if not is_bulk(self._node):
            return False
        is_field = self._other.is_field
        return self._went_on_to_change or (
            is_field and (self._stopped_short or self._is_made_in_its_place)
        )

    @property
    def _went_on_to_change(self) -> bool:
        """The draft's variable once held the value, and was then mutated or overwritten."""
        known, other = self._known, self._other
        inside = other.path.removeprefix(other.variable)
        later = known.after.after(other.variable, self._node, inside)
        if later is None or data_key(self._node) == data_key(other.node):
            return False
        is_in_place = all(each.how == "read" for each in later)
        if other.parent:
            return is_in_place and not any(map(known.claim, (other, *other.ancestors)))
        if is_in_place:
            # Two variables may be merged on purpose, but not by a function's side effect.
            is_merged = known.claim(other) and known.draft.is_mutated_openly(other.path)
            return known.is_duplicate(other) or not is_merged
        return not known.owners(other) and not is_later_iteration(known, self._name, other)

    @property
    def _stopped_short(self) -> bool:
        """The original's variable once held the draft's value, and was then mutated."""
        known, other = self._known, self._other
        if self._keepers or known.claim(other) or known.is_part_of_known(other):
            return False
        later = known.before.after(self._name, other.node)
        return later is not None and all(each.how == "read" for each in later)

    @property
    def _is_made_in_its_place(self) -> bool:
        """The original had no name for it, and it has this one's type, size and place or name."""
        known, node, other = self._known, self._node, self._other
        if other.parent or node.kind != other.node.kind or not self._is_shaped_alike:
            return False
        is_interchangeable = (node.text, node.parts.keys()) == (
            other.node.text,
            other.node.parts.keys(),
        )
        if not is_interchangeable or known.owners(other):
            return False
        return self._are_made_together or (self._similarity >= 0.5 and known.is_new(other))

    @property
    def _is_wrong_result(self) -> bool:
        known, other = self._known, self._other
        if self._is_stray:
            return self._is_suggested_by_name or self._is_related or self._is_wrong_input
        if not self._is_shaped_alike or self._suits_its_value:
            return False
        # The original computed it too, so it is wrong only if it is in the wrong place.
        if self._are_made_together and known.after.came_before(other.node, self._node):
            return not known.claim(other) or self._is_named_alike
        is_earlier_value = self._name in known.owners(other)
        is_result = known.original.is_result(self._name)
        return not is_earlier_value and (
            self._is_named_alike or (is_result and self._has_same_code)
        )

    @property
    def _is_wrong_input(self) -> bool:
        known, node, other = self._known, self._node, self._other
        has_same_labels = self._is_shaped_alike and node.parts.keys() == other.node.parts.keys()
        if not self._is_stray:
            is_used_instead = node in known.after and known.took_over(node, other.node)
            later = known.before.after(self._name, other.node) or ()
            is_another_use_of_the_name = any(each.how == "assigned" for each in later)
            return (
                has_same_labels
                and is_bulk(node)
                and is_used_instead
                and not is_another_use_of_the_name
            )
        if known.original.is_result(self._name) and (
            self._similarity >= 0.5 or self._has_same_code
        ):
            return True
        # Two texts can mean the same, as two spellings of a query do.
        if (
            node.kind == "str"
            or known.is_selection(node, other.node)
            or _is_rebuilt(node, other.node)
        ):
            return False
        are_flat = len(items.shape(node) or ()) == len(other.shape or ()) == 1
        is_same_type = node.kind == other.node.kind and (are_flat or _shares_keys(node, other.node))
        if (self._is_shaped_alike or is_same_type) and known.took_over(node, other.node):
            return True
        return self._is_shaped_alike and (
            known.values.share_most(node, other.node)
            or (self._is_named_alike and self._has_same_code)
            or (has_same_labels and self._are_made_together and known.is_new(other))
        )

    @property
    def _are_made_together(self) -> bool:
        """The statement that gave the draft's variable its value also computed the original's."""
        known, node = self._known, self._node
        # A container is often filled after it is assigned.
        history = known.after.history(self._other.variable)
        written = [each for each in history if each.how != "read" or self._other.parent]
        is_telling = is_bulk(node) and kind_of(node) == self._other.kind
        return is_telling and any(
            each.statement == known.after.statement_of(node) for each in written
        )

    @property
    def _has_same_code(self) -> bool:
        was = _code(self._known.original.assignments(self._name))
        now = _code(self._known.draft.assignments(self._other.path))
        return any(difflib.SequenceMatcher(None, a, b).ratio() > 0.75 for a in was for b in now)


def _shares_keys(old: Node, new: Node) -> bool:
    return old.kind == "dict" and not old.parts.keys().isdisjoint(new.parts)


def _is_rebuilt(old: Node, new: Node) -> bool:
    """Whether an object has parts of other classes, as a model that is built another way has."""
    if not (old.parts and new.parts) or old.kind in ("DataFrame", "Series"):
        return False
    if old.kind != new.kind:
        return kind_of(old) != kind_of(new) and not (items.shape(old) and items.shape(new))
    return any(
        _is_rebuilt(part, new.parts[key]) for key, part in old.parts.items() if key in new.parts
    )


def _code(values: list[ast.expr]) -> list[str]:
    """Without bare literals, which all look alike."""
    computed = (v for v in values if any(isinstance(node, ast.Name) for node in ast.walk(v)))
    return [_NUMBER.sub("0", ast.unparse(value))[:500] for value in computed]


def _has_same_structure(old: Node, new: Node) -> bool:
    """The same shape, or most of the same columns or fields."""
    if items.shape(old) or items.shape(new) or not (old.parts and new.parts):
        return items.shape(old) == items.shape(new)
    labels = [{label for label in node.parts if label[:1] != "("} for node in (old, new)]
    return 4 * len(labels[0] & labels[1]) >= 3 * len(labels[0] | labels[1])
