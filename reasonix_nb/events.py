"""What happens in a turn, in the order that it happens. Every view draws these and nothing else."""

import difflib
from collections.abc import Callable
from typing import Literal

from msgspec import Struct

Status = Literal["answered", "refused", "unapproved", "paused", "stopped", "failed"]
Verdict = Literal["same", "changed", "unchecked"]
Outcome = Literal[
    "pending",
    "applied",
    "rejected",
    "undone",
    "redone",
    "reverted",
    "missing",
    "changed",
    "dropped",
]
Kind = Literal["subgoal", "hypothesis", "uncertainty", "rejected_path"]
Steps = tuple[tuple[str, bool], ...]
"""Each step, and whether it is done."""

CHOICES: dict[Kind, tuple[str, ...]] = {
    "subgoal": ("done", "drop"),
    "hypothesis": ("pursue", "rule_out"),
    "uncertainty": ("answer",),
    "rejected_path": ("revive",),
}


class Diff(Struct, frozen=True):
    key: str
    """The cell's handle, or the file's path."""
    label: str
    """What people call it: a position and an execution count."""
    action: Literal["edit", "insert", "delete", "move"]
    old: str
    new: str
    language: str = "python"

    def unified(self) -> list[str]:
        old, new = (text.split("\n") if text else [] for text in (self.old, self.new))
        lines = list(difflib.unified_diff(old, new, lineterm=""))[3:]
        return ["@@" if line.startswith("@@") else line for line in lines]


class Code(Struct, frozen=True):
    label: str
    source: str
    language: str = "python"


class Item(Struct, frozen=True, omit_defaults=True):
    """One point of a harvested plan."""

    kind: Kind
    text: str
    passage: str
    choice: str = ""
    answer: str = ""
    told: tuple[str, str] = ("", "")
    """The choice and the answer that the model was last sent."""


class Totals(Struct, frozen=True):
    """Sums over requests. None stands for a value that the server or the price list lacks."""

    requests: int = 0
    prompt_tokens: int | None = 0
    hit_tokens: int | None = 0
    output_tokens: int | None = 0
    cost: float | None = 0.0
    saved: float | None = 0.0
    currency: str = "USD"
    unreported: int = 0
    """Requests that were cut off before the server said what they used."""

    @property
    def hit_rate(self) -> float | None:
        if self.hit_tokens is None or not self.prompt_tokens:
            return None
        return self.hit_tokens / self.prompt_tokens


def money(amount: float | None, currency: str) -> str:
    if amount is None:
        return "cost unknown"
    decimals = 2 if amount >= 0.1 or not amount else 4 if amount >= 0.001 else 6
    return f"{'¥' if currency == 'CNY' else '$'}{amount:,.{decimals}f}"


class _Event(Struct, frozen=True, omit_defaults=True):
    """Events are stored in journals under their tags, so a tag never changes."""


class TurnStarted(_Event, frozen=True, tag="TurnStarted"):
    number: int
    prompt: str
    mode: str
    model: str


class Thought(_Event, frozen=True, tag="Thought"):
    """The next piece of the model's reasoning."""

    text: str


class Said(_Event, frozen=True, tag="Said"):
    """The next piece of the answer."""

    text: str


class Retracted(_Event, frozen=True, tag="Retracted"):
    """The reasoning and answer streamed for the current request no longer stand."""

    reason: str


class Replied(_Event, frozen=True, tag="Replied"):
    """A request is over. `totals` are the turn's so far."""

    totals: Totals
    server_notice: str = ""


class Repaired(_Event, frozen=True, tag="Repaired"):
    kind: Literal["flatten", "scavenge", "truncation", "storm", "translation", "nudge"]
    text: str


class ToolStarted(_Event, frozen=True, tag="ToolStarted"):
    name: str
    summary: str
    code: str = ""


class ToolFinished(_Event, frozen=True, tag="ToolFinished"):
    ok: bool
    result: str


class Progress(_Event, frozen=True, tag="Progress"):
    """What is being waited for. The next event replaces it."""

    text: str


class Edited(_Event, frozen=True, tag="Edited"):
    """What became of the draft, or of an applied turn.

    The last four outcomes arise when a past turn is compared with the notebook as it is now.
    """

    outcome: Outcome
    diffs: tuple[Diff, ...]


class Ran(_Event, frozen=True, tag="Ran"):
    labels: tuple[str, ...]
    error: str = ""
    """The failure of the last of them."""


class Verified(_Event, frozen=True, tag="Verified"):
    verdict: Verdict
    text: str
    html: str
    digest: str = ""
    """Of the cells and files that were checked."""
    lapsed: bool = False
    """Those cells or files have changed since, so this replaces the event with the same digest."""


class Stale(_Event, frozen=True, tag="Stale"):
    """The kernel no longer matches the notebook; `refresh` runs these cells."""

    handles: tuple[str, ...]
    labels: tuple[str, ...]
    variables: tuple[str, ...]


class Checklist(_Event, frozen=True, tag="Checklist"):
    """It takes the place of the turn's earlier checklist with this title."""

    title: str
    items: Steps
    turn: int = 0
    """The plan-mode turn that wrote it, where the user may edit it."""


class Harvested(_Event, frozen=True, tag="Harvested"):
    turn: int
    items: tuple[Item, ...]


class Notice(_Event, frozen=True, tag="Notice"):
    text: str
    warning: bool = False


class TurnFinished(_Event, frozen=True, tag="TurnFinished"):
    status: Status
    totals: Totals
    seconds: float
    server_notice: str = ""


Event = (
    TurnStarted
    | Thought
    | Said
    | Retracted
    | Replied
    | Repaired
    | ToolStarted
    | ToolFinished
    | Progress
    | Edited
    | Ran
    | Verified
    | Stale
    | Checklist
    | Harvested
    | Notice
    | TurnFinished
)
Listener = Callable[[Event], object]
