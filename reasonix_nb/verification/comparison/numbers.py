"""When two floating-point results differ only by the order of their arithmetic."""

import math
import re
from typing import Any

RELATIVE = {8: 1e-12, 4: 1e-6}
"""By the size of the float in bytes. Other sizes are compared exactly."""
NEAR_ZERO = {8: 1e-14, 4: 1e-7}
"""As a share of a column's median magnitude."""

_DECIMAL = re.compile(r"(?<![\w.])(-?\d+\.\d+(?:e[+-]?\d+)?)(?![\w.])")
_FLOAT = re.compile(r"-?(?:\d+\.\d+|\d(?:\.\d+)?e[+-]\d+)\s*")


def floats_close(before: str, after: str) -> bool:
    """For two floats as Python prints them."""
    if not (_FLOAT.fullmatch(before) and _FLOAT.fullmatch(after)):
        return False
    old, new = float(before), float(after)
    # Whole numbers are counts or identifiers, however large.
    exact = old.is_integer() and new.is_integer()
    return old == new if exact else math.isclose(old, new, rel_tol=RELATIVE[8])


def numbers_equal(before: str, after: str) -> bool:
    """For two items as Python prints them, of which one may be `2` where the other is `2.0`."""
    whole = before.removesuffix(".0") == after.removesuffix(".0")
    return whole or floats_close(before, after)


def lines_close(before: str, after: str) -> bool:
    """For printed lines whose numbers may differ in the last of all their digits."""
    old, new = _DECIMAL.split(before), _DECIMAL.split(after)
    return old[::2] == new[::2] and all(
        a == b or (max(len(a), len(b)) > 15 and floats_close(a, b))
        for a, b in zip(old[1::2], new[1::2], strict=True)
    )


def unequal(old: Any, new: Any, width: int) -> Any:
    """Which items of two flat arrays differ by more than rounding. `width` is a row's length."""
    import numpy as np

    if old.dtype.kind in "mM":
        return old.view("i8") != new.view("i8")
    if old.dtype.kind not in "fc":
        return old != new
    differ = (old != new) & ~(np.isnan(old) & np.isnan(new))
    size = old.real.itemsize
    if size not in RELATIVE or not differ.any():
        return differ
    with np.errstate(all="ignore"):
        magnitude = np.nan_to_num(np.abs(old), nan=0, posinf=0)
        whole_rows = magnitude[: len(old) // width * width].reshape(-1, width)
        medians = np.quantile(whole_rows, 0.5, axis=0, method="lower") if len(whole_rows) else 0
        allowed = RELATIVE[size] * magnitude + NEAR_ZERO[size] * np.resize(medians, len(old))
        whole_numbers = (old.real % 1 == 0) & (new.real % 1 == 0)
        return differ & (whole_numbers | ~(np.abs(old - new) <= allowed))
