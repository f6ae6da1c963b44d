"""Whether the draft draws more unseeded random numbers than the original.

A check seeds both sides, so such a draft can give equal results here and others in a kernel.
"""

import random
from collections.abc import Callable

from reasonix_nb.verification.record import SEED, Record

_SEARCHED_BYTES = 2**28
_STEP_BYTES = 2**20


def was_let_in(old: Record, new: Record) -> bool:
    return any(
        _is_further(generator, old.randomness.get(generator, ""), position)
        for generator, position in new.randomness.items()
        if position != old.randomness.get(generator, "")
    )


def _is_further(generator: str, old: str, new: str) -> bool:
    if generator == "entropy":
        return int(new) > int(old or 0)
    if generator == "torch":
        return bool(new)
    following = _stream(generator)
    seen = following(8)
    # A generator that was never loaded is at its start.
    positions = bytes.fromhex(old) or seen, bytes.fromhex(new)
    for _ in range(_SEARCHED_BYTES // _STEP_BYTES):
        before, after = (seen.find(position) for position in positions)
        if max(before, after) >= 0:
            return after < 0 or 0 <= before < after
        seen = seen[-8:] + following(_STEP_BYTES)
    return True


def _stream(generator: str) -> Callable[[int], bytes]:
    if generator == "random":
        return random.Random(SEED).randbytes
    from numpy.random import RandomState

    return RandomState(SEED).bytes
