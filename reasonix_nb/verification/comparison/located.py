"""A difference on its way to the report."""

from typing import Any, NamedTuple

from reasonix_nb.verification.report import Difference


class Located(NamedTuple):
    key: tuple[Any, ...]
    """The kind of result, which of the original's it is, and perhaps a column."""
    old_cell: int | None
    new_cell: int | None
    difference: Difference
    variable: str | None = None
    """The draft's variable that holds the differing value."""
