"""Events and approvals in plain words, for a terminal and as the text of every other view."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from reasonix_nb.events import (
    Checklist,
    Code,
    Diff,
    Edited,
    Event,
    Harvested,
    Item,
    Notice,
    Ran,
    Repaired,
    Retracted,
    Said,
    Stale,
    ToolFinished,
    ToolStarted,
    Totals,
    TurnFinished,
    Verified,
    money,
)
from reasonix_nb.gate import Approval
from reasonix_nb.ui.markup import visible

OUTCOMES = {
    "pending": "Draft, not applied",
    "applied": "Applied",
    "rejected": "Rejected",
    "undone": "Undone",
    "redone": "Redone",
    "reverted": "Undone since",
    "missing": "No longer in the notebook",
    "changed": "Edited since",
    "dropped": "Not applied by this turn",
}
ACTIONS = {"edit": "Edit", "insert": "Add", "delete": "Delete", "move": "Move"}
KINDS = {
    "subgoal": "Subgoals",
    "hypothesis": "Hypotheses",
    "uncertainty": "Uncertainties",
    "rejected_path": "Rejected paths",
}
# Each choice on its button, and once it is made.
CHOICES = {
    "done": ("Done", "✓ done"),
    "drop": ("Drop", "dropped"),
    "pursue": ("Pursue", "to pursue"),
    "rule_out": ("Rule out", "ruled out"),
    "answer": ("Answer", "answered"),
    "revive": ("Revive", "revived"),
}
NOTHING_HARVESTED = "The reasoning holds no plan."
_ENDINGS = {"stopped": "Stopped", "failed": "Failed", "paused": "Paused"}
_MOST_NAMED = 8


def describe(event: Event) -> str:
    """Empty for what a plain transcript leaves out."""
    return visible(_describe(event))


def transcript(events: Iterable[Event]) -> str:
    return "\n".join(text for event in events if (text := describe(event)))


def approval(asked: Approval) -> str:
    parts = [diffs(asked.diffs), *(f"--- Run {c.label}\n{c.source}" for c in unseen_code(asked))]
    parts += [*asked.details, asked.verdict.text if asked.verdict else ""]
    return visible("\n".join(filter(None, parts)))


def unseen_code(asked: Approval) -> Sequence[Code]:
    whole = {diff.new for diff in asked.diffs if diff.action == "insert"}
    return [code for code in asked.code if code.source not in whole]


def diffs(shown: Iterable[Diff]) -> str:
    lines = (line for diff in shown for line in (f"--- {heading(diff)}", *diff.unified()))
    return "\n".join(lines)


def heading(diff: Diff) -> str:
    return f"{ACTIONS[diff.action]} {diff.label}"


def chosen(item: Item) -> str:
    return CHOICES[item.choice][1] + (item.answer and f": {item.answer}")


def totals_in_words(totals: Totals) -> list[str]:
    parts = [counted(totals.requests, "request")]
    if totals.prompt_tokens:
        rate = "cache unknown" if totals.hit_rate is None else f"{totals.hit_rate:.0%} cache hit"
        parts += f"{totals.prompt_tokens:,} tokens in", rate, f"{totals.output_tokens:,} out"
    parts.append(money(totals.cost, totals.currency))
    if 0 < totals.unreported < totals.requests:
        parts.append(f"plus {totals.unreported} cut off at unknown cost")
    return parts


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def listed(names: Sequence[str]) -> str:
    rest = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {rest} more" if rest > 0 else "")


def _describe(event: Event) -> str:
    match event:
        case Said() | Notice() | Verified():
            return event.text
        case Retracted():
            return event.reason
        case Repaired():
            return f"Repair ({event.kind}): {event.text}"
        case ToolStarted():
            return f"> {event.name} {event.summary}\n{event.code}".strip()
        case ToolFinished(ok=False):
            return "  failed: " + event.result.strip().rpartition("\n")[2][:200]
        case Edited():
            return f"{OUTCOMES[event.outcome]}:\n{diffs(event.diffs)}".strip(":\n")
        case Ran(error=""):
            return f"Ran {listed(event.labels)}."
        case Ran():
            ran = f"Ran {listed(event.labels[:-1])}. " if len(event.labels) > 1 else ""
            return f"{ran}{event.labels[-1].capitalize()} failed: {event.error}"
        case Checklist():
            steps = (f"[{'x' if done else ' '}] {text}" for text, done in event.items)
            return "\n".join([event.title, *steps])
        case Harvested():
            lines = []
            for kind, items in groupby(event.items, lambda item: item.kind):
                lines.append(KINDS[kind])
                lines += (f"- {i.text}" + (i.choice and f" ({chosen(i)})") for i in items)
            return "\n".join(lines) or NOTHING_HARVESTED
        case Stale():
            names = f" ({listed(event.variables)})" if event.variables else ""
            return (
                f"The kernel is behind the notebook{names}. "
                f"`%reasonix refresh` runs {listed(event.labels)}."
            )
        case TurnFinished():
            ending = [_ENDINGS[event.status]] if event.status in _ENDINGS else []
            line = " · ".join([*ending, *totals_in_words(event.totals), f"{event.seconds:.1f} s"])
            return f"{line}\n{event.server_notice}".strip()
    return ""
