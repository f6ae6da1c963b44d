"""Which of the draft's values stands for a variable of the original, and differs from it."""

from collections.abc import Iterator

from reasonix_nb.verification.comparison import names
from reasonix_nb.verification.comparison.evidence import (
    Evidence,
    is_bulk,
    is_commonplace,
    is_comparable,
)
from reasonix_nb.verification.comparison.holdings import Holding
from reasonix_nb.verification.comparison.pairs import Pair
from reasonix_nb.verification.comparison.reuse import shares_only_the_name
from reasonix_nb.verification.fingerprints import fingerprint, kind_of
from reasonix_nb.verification.record import TAKEN


def changed(known: Evidence, name: str, taken: set[Holding]) -> Holding | None:
    """`taken` are the values that already stand for other variables."""
    node, keepers, own = known.old[name], known.keepers[name], known.variables.get(name)
    if own and not shares_only_the_name(known, name, own):
        return own
    if known.original.is_loop_variable(name):
        return None
    others = [
        each
        for each in known.candidates
        if is_comparable(node, each) and each not in keepers
        if taken.isdisjoint([each, *each.ancestors]) and not _is_part_of(keepers, each)
    ]
    others.sort(key=lambda each: -names.similarity(name, each.path))
    return next((each for each in others if Pair(known, name, each).is_counterpart), None)


def _is_part_of(keepers: list[Holding], holding: Holding) -> bool:
    return any(each in keepers for each in holding.ancestors)


def why_not_deleted(known: Evidence, name: str) -> str:
    """For a result that the draft does not hold. Empty if its statement is simply gone."""
    node = known.old[name]
    if not is_commonplace(node) and known.after.has_key(fingerprint(node)):
        return "the draft computes it, but does not keep it"
    for each in known.after.bindings:
        if each.how == "discarded" and each.name != "_" and each.kind == kind_of(node):
            return f"the draft does not keep it, and {each.function} drops its {each.name}"
    for other in (each for each in known.edited if each.is_field and each.is_in_containers):
        if known.draft.is_result(other.variable) and _is_new_result(known, name, other):
            return f"the draft does not keep it, and has a new result, {other.path}"
    return ""


def _is_new_result(known: Evidence, name: str, other: Holding) -> bool:
    """One that was no result of the original's, and that could be meant for this one."""
    if not is_comparable(known.old[name], other):
        return known.is_new(other) and known.draft.is_computed(other.variable)
    if claim := known.claim(other):
        # A chain of steps that lost its last one ends on what the original fed into that step.
        writer = known.original.writer(name)
        return bool(writer and claim in writer.reads) and not other.parent
    if known.owners(other):
        return known.is_spare(other)
    is_shown = known.before.uses(other.node).keys() - {TAKEN}
    return known.is_new(other) or not is_shown


def doubts(known: Evidence, lost: list[str], taken: set[Holding]) -> Iterator[tuple[str, str]]:
    """Values that may stand for `lost` scratch, and differ: the draft's variable, and why."""
    for other in (each for each in known.edited if not each.parent and each not in taken):
        similar = [name for name in lost if is_comparable(known.old[name], other)]
        if (
            similar
            and known.is_unread(other)
            and (known.is_new(other) or known.is_duplicate(other))
        ):
            name = max(similar, key=lambda name: names.similarity(name, other.path))
            yield other.path, f"nothing reads {other.path}; if it stands for {name}, it has changed"
    for name in (name for name in lost if is_bulk(known.old[name])):
        if name in known.local_names and known.old[name] not in known.after:
            locals_ = (each for each in known.after.bindings if each.function and each.name == name)
            alike = [each for each in locals_ if each.kind == kind_of(known.old[name])]
            if alike and not known.before.has_key(alike[-1].value):
                yield "", f"{name} is now local to {alike[-1].function}, with another value"
