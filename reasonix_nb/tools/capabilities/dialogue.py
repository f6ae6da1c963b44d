"""Capabilities that show the user a to-do list or ask a question during a turn."""

import re
from typing import Annotated, Any

from msgspec import Meta

from reasonix_nb.errors import ReasonixError
from reasonix_nb.events import Checklist
from reasonix_nb.gate import Approval
from reasonix_nb.tools.context import ToolContext

Choice = Annotated[str, Meta(min_length=1, max_length=120)]

_CHECKBOX = re.compile(r"\s*(?:[-*] )?\[([ xX]?)\]\s*")


def todo(
    context: ToolContext, items: Annotated[list[str | dict[str, Any]], Meta(max_length=50)]
) -> str:
    """Show the user your whole to-do list. Begin a finished item with [x]."""
    steps = tuple((context.bounded(text, 300), done) for text, done in map(_parse_item, items))
    context.emit(Checklist("To do", steps))
    return "Shown."


def ask_user(
    context: ToolContext,
    question: Annotated[str, Meta(min_length=1, max_length=2000)],
    choices: Annotated[list[Choice], Meta(min_length=1, max_length=8)],
) -> str:
    """Ask the user to choose. They may answer in their own words instead."""
    approval = Approval(question, needs_person=True, choices=tuple(dict.fromkeys(choices)))
    decision = context.gate.approver.ask(approval)
    if decision.note:
        return f"The user answered: {decision.note}"
    reason = "Nobody is there to ask" if decision.answer == "nobody" else "The user did not choose"
    return f"{reason}. Take the safest course, and say which you took."


def _parse_item(item: str | dict[str, Any]) -> tuple[str, bool]:
    if isinstance(item, str):
        box = _CHECKBOX.match(item)
        return (item[box.end() :], box[1] in ("x", "X")) if box else (item, False)
    # Models also send the item formats of other agents' to-do tools.
    text = next((item[key] for key in ("text", "content", "title", "task") if key in item), None)
    if not isinstance(text, str):
        raise ReasonixError('Each item is text, such as "[x] Load the data".')
    return text, item.get("done") is True or item.get("status") in ("done", "completed")
