"""The buttons under a diff."""

import ipywidgets as widgets

from reasonix_nb.gate import Approval, Decision
from reasonix_nb.ui import blocks, markup, words
from reasonix_nb.ui.transcript import html


class Review:
    def __init__(self, approval: Approval) -> None:
        self.decision: Decision | None = None
        self._note = widgets.Text(
            placeholder="Or say what to change, and press Enter",
            layout={"flex": "1 1 220px", "width": "auto"},
            continuous_update=False,
        )
        # Picking among cells makes no sense when the same click is to run them.
        picking = len(approval.diffs) > 1 and not approval.code and approval.applies
        self._picks = {diff.key: _pick(words.heading(diff)) for diff in approval.diffs if picking}
        rows: list[widgets.Widget] = []
        for diff in approval.diffs if picking else ():
            rows += self._picks[diff.key], html(blocks.diff(diff))
        question = markup.div("font-weight:600;margin:4px 0", markup.sentence(approval.question))
        rows = [
            *rows,
            html(blocks.approval(approval, with_diffs=not picking) + question),
        ]
        controls = [*self._buttons(approval), self._note]
        self._note.observe(self._typed, "value")
        self.widget = widgets.VBox(
            [*rows, widgets.HBox(controls, layout={"flex_flow": "row wrap"})]
        )
        self.comm_ids = [each.model_id for each in (*controls, *self._picks.values())]

    def _buttons(self, approval: Approval) -> list[widgets.Button]:
        if approval.choices:
            offered = [(choice, Decision("yes", choice)) for choice in approval.choices]
        else:
            offered = [("Approve", Decision("yes"))]
            offered += [] if approval.needs_person else [("Yes for this turn", Decision("turn"))]
        buttons = []
        for label, decision in (
            *offered,
            ("Skip" if approval.choices else "Reject", Decision("no")),
        ):
            style = "primary" if decision == Decision("yes") else ""
            button = widgets.Button(description=label, button_style=style, layout={"width": "auto"})
            button.on_click(lambda _, decision=decision: self._decide(decision))
            buttons.append(button)
        return buttons

    def _typed(self, _: object) -> None:
        if note := self._note.value.strip():
            self._decide(Decision("no", note))

    def _decide(self, decision: Decision) -> None:
        picked = tuple(key for key, pick in self._picks.items() if pick.value)
        if decision.allowed and len(picked) < len(self._picks):
            decision = Decision(decision.answer, only=picked) if picked else Decision("no")
        self.decision = self.decision or decision


def _pick(heading: str) -> widgets.Checkbox:
    return widgets.Checkbox(True, description=heading, indent=False, layout={"width": "auto"})
