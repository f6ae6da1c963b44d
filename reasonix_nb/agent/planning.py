"""The part of the agent that deals in plans: harvested ones, and plan mode's checklists."""

from collections.abc import Iterable

from reasonix_nb.agent import choices
from reasonix_nb.agent.figures import Figures
from reasonix_nb.agent.harvest import harvest
from reasonix_nb.agent.model import Model
from reasonix_nb.agent.turn import Turn
from reasonix_nb.errors import ReasonixError
from reasonix_nb.events import Harvested, Steps
from reasonix_nb.store.records import Listed
from reasonix_nb.tools.context import ToolContext


class Planning(Figures):
    def turn(self, number: int | None = None) -> Turn:
        """A finished turn, numbered as in `stats()`; by default the last."""
        conversation = self.session.conversation
        number = max(conversation.closed, default=0) if number is None else number
        if number not in conversation.closed:
            missing = (
                f"There is no turn {number}" if conversation.closed else "There is no turn yet"
            )
            raise ReasonixError(f"{missing}. `%reasonix stats` lists the turns.")
        return Turn.recorded(conversation, number)

    def harvest(self, turn: int | None = None, *, again: bool = False) -> Turn:
        """Give a past turn its `plan`. One that has a plan keeps it, free, unless `again`."""
        with self._context() as context:
            past, plans = self.turn(turn), context.workspace.conversation.plans
            if past.number in plans and not again:
                context.emit(Harvested(past.number, plans[past.number]))
            else:
                harvest(self._model(context, past.number), past.reasoning)
        return self.turn(past.number)

    def choose(self, item: int, choice: str, answer: str = "", *, turn: int | None = None) -> None:
        """Mark a row of `plan.to_frame()`, or clear it with "". The next prompt tells the model."""
        self.session.require_idle()
        with (conversation := self.session.conversation).held():
            choices.choose(conversation, self.turn(turn).number, item, choice, answer)

    def has_plan(self) -> bool:
        return bool(self.planned_in())

    def planned_in(self) -> int:
        """The turn whose plan `apply` would carry out, or 0."""
        conversation = self.session.conversation
        last = next((turn for turn in reversed(conversation.turns) if turn.mode != "chat"), None)
        closed = conversation.closed.get(last.number) if last and last.mode == "plan" else None
        return closed.number if closed and closed.status == "answered" else 0

    def checklist(self) -> Steps:
        """The steps that `apply` would carry out, each with whether it is done."""
        return self.session.conversation.checklists.get(self.planned_in(), ())

    def set_checklist(self, steps: Iterable[str | tuple[str, bool]]) -> None:
        self.session.require_idle()
        if isinstance(steps, str):
            raise ReasonixError("Give the steps as a list.")
        pairs = ((step, False) if isinstance(step, str) else step for step in steps)
        kept = tuple((text.strip(), bool(done)) for text, done in pairs if text.strip())
        with (conversation := self.session.conversation).held():
            if not (turn := self.planned_in()):
                raise ReasonixError("No plan is waiting. Ask for one with `%%reasonix plan`.")
            conversation.record(Listed(turn, kept))

    def _model(self, context: ToolContext, turn: int) -> Model:
        conversation, settings = context.workspace.conversation, context.settings
        return Model(self.session.client(settings), conversation, settings, turn, context.emit)
