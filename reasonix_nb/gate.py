"""The one gate that anything which executes code or writes must pass."""

from typing import Literal, Protocol

from msgspec import Struct

from reasonix_nb.errors import ReasonixError
from reasonix_nb.events import Code, Diff, Verified


class Approval(Struct, frozen=True):
    question: str
    diffs: tuple[Diff, ...] = ()
    code: tuple[Code, ...] = ()
    verdict: Verified | None = None
    details: tuple[str, ...] = ()
    applies: bool = False
    """A yes applies the diffs, so the user may pick among them."""
    needs_person: bool = False
    """Neither `auto` nor "yes for this turn" can answer it."""
    choices: tuple[str, ...] = ()
    """For a question that is not yes or no: the choice comes back as the decision's note."""


class Decision(Struct, frozen=True):
    answer: Literal["yes", "turn", "no", "nobody", "reloaded", "recheck"]
    """`reloaded`: the page that showed the question is gone. `recheck`: verify and ask again."""
    note: str = ""
    """What the user would rather have."""
    only: tuple[str, ...] | None = None
    """The keys of the diffs accepted, when the user picked among them."""

    @property
    def allowed(self) -> bool:
        return self.answer in ("yes", "turn")


class Approver(Protocol):
    def ask(self, approval: Approval) -> Decision: ...


class Nobody:
    """The approver where there is no person to ask."""

    def ask(self, approval: Approval) -> Decision:
        return Decision("nobody")


class Refused(Exception):
    """An approval was not given. Its text is for the model."""

    def __init__(self, approval: Approval, decision: Decision) -> None:
        is_no = decision.answer == "no"
        super().__init__("The user refused this." if is_no else "Nobody was there to allow this.")
        self.approval = approval
        self.decision = decision


class Gate:
    """Holds one turn's mode, and whether the user said yes for all of it."""

    def __init__(self, mode: str, approver: Approver) -> None:
        self.mode = mode
        self.approver = approver
        self._open = mode == "auto"

    def forbid_in_plan(self) -> None:
        if self.mode == "plan":
            raise ReasonixError("Refused: plan mode only reads. Put this step in the plan.")

    def check(self, approval: Approval, *, reads_only: bool = False) -> Decision:
        """Return if the action may go ahead; raise `Refused` if not."""
        if not reads_only:
            self.forbid_in_plan()
        if self._open and not approval.needs_person:
            return Decision("yes")
        decision = self.approver.ask(approval)
        if not decision.allowed:
            raise Refused(approval, decision)
        self._open = self._open or decision.answer == "turn"
        return decision

    def confirm(self, question: str, *details: str) -> bool:
        """A question that only a person can answer, and whose no is not a refusal of the turn."""
        return self.approver.ask(Approval(question, details=details, needs_person=True)).allowed
