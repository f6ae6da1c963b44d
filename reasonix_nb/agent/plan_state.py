"""A turn's reasoning as a plan: what a harvest is parsed into, and what `turn.plan` returns."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Self

from pydantic import BaseModel, OnErrorOmit

from reasonix_nb.events import Item, Kind

if TYPE_CHECKING:
    from pandas import DataFrame

_FIELDS: dict[Kind, str] = {
    "subgoal": "subgoals",
    "hypothesis": "hypotheses",
    "uncertainty": "uncertainties",
    "rejected_path": "rejected_paths",
}


class Point(BaseModel, frozen=True):
    text: str
    passage: str
    """Where the reasoning says so, word for word."""
    choice: str = ""
    answer: str = ""


class PlanState(BaseModel, frozen=True):
    subgoals: list[OnErrorOmit[Point]] = []
    hypotheses: list[OnErrorOmit[Point]] = []
    uncertainties: list[OnErrorOmit[Point]] = []
    rejected_paths: list[OnErrorOmit[Point]] = []

    @classmethod
    def of(cls, items: Sequence[Item]) -> Self:
        lists = {name: [i for i in items if i.kind == kind] for kind, name in _FIELDS.items()}
        return cls.model_validate(lists, from_attributes=True)

    def points(self) -> Iterator[tuple[Kind, Point]]:
        return ((kind, point) for kind, name in _FIELDS.items() for point in getattr(self, name))

    def to_frame(self) -> "DataFrame":
        """A row per item. Its index is the number that `agent.choose` takes."""
        from pandas import DataFrame

        rows = [{"kind": kind, **point.model_dump()} for kind, point in self.points()]
        return DataFrame(rows, columns=["kind", *Point.model_fields])
