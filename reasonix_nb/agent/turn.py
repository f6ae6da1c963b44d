"""What a turn leaves behind: its answer, its bill and the events that redraw it."""

from dataclasses import dataclass, field
from typing import Any

from msgspec import structs

from reasonix_nb.events import (
    Edited,
    Event,
    Status,
    Thought,
    Totals,
    TurnFinished,
    Verdict,
)


@dataclass(frozen=True)
class Turn:
    number: int
    status: Status
    text: str
    verdict: Verdict | None
    events: tuple[Event, ...] = field(repr=False)

    @property
    def totals(self) -> Totals:
        finished = (event for event in self.events if isinstance(event, TurnFinished))
        return next((event.totals for event in finished), Totals())

    @property
    def cost(self) -> float | None:
        """In the `currency` setting. None if the price or the usage is unknown."""
        return self.totals.cost

    @property
    def reasoning(self) -> str:
        return "\n\n".join(event.text for event in self.events if isinstance(event, Thought))

    def summary(self) -> dict[str, Any]:
        """The turn as plain data."""
        edits = [event for event in self.events if isinstance(event, Edited)]
        return {
            "status": self.status,
            "text": self.text,
            "verdict": self.verdict,
            **structs.asdict(self.totals),
            "edits": [
                {"outcome": event.outcome, "where": diff.label, "diff": "\n".join(diff.unified())}
                for event in edits
                for diff in event.diffs
            ],
            "notice": next(
                (e.server_notice for e in self.events if isinstance(e, TurnFinished)), ""
            ),
        }
