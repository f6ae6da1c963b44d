"""Whether a name that both sides use, for different values, still means the same variable."""

from reasonix_nb.verification.comparison import items, names
from reasonix_nb.verification.comparison.evidence import Evidence, is_comparable
from reasonix_nb.verification.comparison.holdings import Holding
from reasonix_nb.verification.fingerprints import fingerprint


def shares_only_the_name(known: Evidence, name: str, own: Holding) -> bool:
    """Whether the draft uses the name for something other than the variable's last value."""
    node, keepers = known.old[name], known.keepers[name]
    if any(own in each.ancestors for each in keepers) and not items.shape(own.node):
        # It has become a pipeline's step or the like. A tuple is one that was not unpacked.
        return own.node.kind != "tuple"
    if known.original.is_loop_variable(name):
        return True
    if known.draft.is_loop_variable(own.variable):
        return any(each is not own for each in keepers) or not known.draft.assignments(own.path)
    if own in keepers or (not keepers and known.original.is_result(name)):
        return False
    reasons = _is_earlier_value, is_later_iteration, _is_repurposed
    return not known.took_over(node, own.node) and any(is_so(known, name, own) for is_so in reasons)


def _is_earlier_value(known: Evidence, name: str, own: Holding) -> bool:
    """The original went on to use the name again, and the draft does without that."""
    if not (later := known.before.after(name, own.node)):
        return False
    if known.keepers[name]:
        return True
    assigned = known.after.last_assignment(own.variable)
    again = next((each for each in later if each.how != "read"), None)
    if not again or (assigned and assigned.output > again.output):
        return False
    # A loop that runs one round too few ends on an earlier value too.
    sites = {
        each.site for each in known.before.history(name) if each.value == fingerprint(own.node)
    }
    is_reused = any(each.how == "assigned" and each.site not in sites for each in later)
    return is_reused or (known.old[name] in known.after and again.site not in sites)


def is_later_iteration(known: Evidence, name: str, own: Holding) -> bool:
    """A loop of the draft's gave the name this value, and then the next block's."""
    last, history = known.after.last_assignment(own.path), known.after.history(own.path)
    if not last or last.how != "assigned" or own.node not in known.before:
        return False
    was = known.before.last_assignment(name)
    if was and sum(each.site == was.site for each in known.before.history(name)) > 1:
        # The original had the loop too, so this one has run on for longer.
        return False
    rounds = [n for n, each in enumerate(history) if each.site == last.site]
    return any(
        each.value == fingerprint(known.old[name]) for each in history[rounds[0] : rounds[-1]]
    )


def _is_repurposed(known: Evidence, name: str, own: Holding) -> bool:
    """The name has passed to another of the original's values."""
    node, keepers, claim = known.old[name], known.keepers[name], known.claim(own)
    is_other_kind = not is_comparable(node, own)
    if not claim and not (is_other_kind and own.node in known.before):
        return False
    # Values that have only changed places among the original's names are not renames.
    if claim in known.variables or any(not k.parent and k.path in known.old for k in keepers[:1]):
        return False
    if keepers:
        return not (claim and names.are_swapped((name, keepers[0].path), (claim, own.path)))
    return not known.is_unread(own) and (is_other_kind or node in known.after)
