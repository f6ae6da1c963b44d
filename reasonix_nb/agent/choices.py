"""What the user makes of a harvested plan, and the note that tells the model, once."""

from msgspec import structs

from reasonix_nb.agent.plan_prompts import WORDS
from reasonix_nb.agent.prompts import note
from reasonix_nb.errors import ReasonixError
from reasonix_nb.events import CHOICES, Item
from reasonix_nb.store.conversation import Conversation
from reasonix_nb.store.records import Planned


def choose(conversation: Conversation, turn: int, number: int, choice: str, answer: str) -> None:
    if turn not in conversation.plans:
        raise ReasonixError(f"Turn {turn} has no plan. `%reasonix harvest` makes one.")
    items = list(conversation.plans[turn])
    if not 0 <= number < len(items):
        raise ReasonixError(
            f"There is no item {number}: the plan has {len(items)}, counted from 0."
        )
    item, answer = items[number], answer.strip()
    if choice not in ("", *CHOICES[item.kind]):
        raise ReasonixError(f"For that item, choose {' or '.join(CHOICES[item.kind])}.")
    if (choice == "answer") != bool(answer):
        raise ReasonixError("Give an answer to an uncertainty, and to nothing else.")
    items[number] = structs.replace(item, choice=choice, answer=answer)
    conversation.record(Planned(turn, tuple(items)))


def untold(conversation: Conversation) -> list[str]:
    """A note of the choices that the model has not heard of, if there are any."""
    lines = [
        f"- {WORDS['choices'][item.choice]}: {item.text}" + (item.answer and f" → {item.answer}")
        for items in conversation.plans.values()
        for item in items
        if _is_untold(item)
    ]
    return [listed_note(WORDS["chosen"], lines)] if lines else []


def mark_told(conversation: Conversation) -> None:
    for turn, items in list(conversation.plans.items()):
        if any(map(_is_untold, items)):
            told = tuple(structs.replace(item, told=(item.choice, item.answer)) for item in items)
            conversation.record(Planned(turn, told))


def listed_note(heading: str, lines: list[str]) -> str:
    """The lines are partly the model's own, and may not close the note."""
    return note("\n".join([heading, *lines]).replace("</note", "<\\/note"))


def _is_untold(item: Item) -> bool:
    return item.told != (item.choice, item.answer)
