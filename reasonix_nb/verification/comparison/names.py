"""How alike two variables' names are."""

import functools
import re

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+")


@functools.lru_cache(2**16)
def words(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _WORD.findall(name))


@functools.lru_cache(2**16)
def _is_same_word(one: str, other: str) -> bool:
    """`pred`, `preds`, `predicted` and `predictions` are one word."""
    short, long = sorted((one, other), key=len)
    stem = short.removesuffix("s")[:6] if len(short) > 3 else short
    return short == long or (len(stem) > 2 and stem.isalpha() and long.startswith(stem))


def _shared(one: tuple[str, ...], other: tuple[str, ...]) -> int:
    return sum(any(_is_same_word(word, each) for each in other) for word in one)


@functools.lru_cache(2**16)
def similarity(name: str, path: str) -> float:
    """From 0 to 1. `path` may lead into a container, as `scores['test']` does."""
    one, other = words(name), words(path)
    if not one or not other:
        return 0
    if "".join(one) == "".join(other):
        return 1
    return (_shared(one, other) + _shared(other, one)) / (len(one) + len(other))


def is_respelling(name: str, path: str, label: str) -> bool:
    """Whether the path says all that the name says, and its last `label` says nothing else."""
    one, last = words(name), words(label)
    is_covered = _shared(one, words(path)) == len(one) and _shared(last, one) == len(last)
    return bool(one and last) and (is_covered or "".join(one) == "".join(words(path)))


def has_same_noun(name: str, label: str) -> bool:
    """Whether they end in the same word, as `rf_pred` and `forest_predictions` do."""
    one, other = words(name), words(label)
    return bool(one and other) and _is_same_word(one[-1], other[-1])


def are_swapped(one: tuple[str, str], other: tuple[str, str]) -> bool:
    """For two old names with their values' new paths: whether each suits the other's better."""
    crossed = ((one[0], one[1], other[1]), (other[0], other[1], one[1]))
    return all(similarity(name, theirs) > similarity(name, own) for name, own, theirs in crossed)
