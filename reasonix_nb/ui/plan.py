"""A harvested plan and a checklist as HTML. With a ticket they have buttons."""

from reasonix_nb.events import CHOICES, Checklist, Harvested, Item
from reasonix_nb.ui import markup, render_text
from reasonix_nb.ui.markup import AMBER, BLUE, GREEN, GREY, MUTED, div, plain

_ROW = "display:flex;flex-wrap:wrap;align-items:baseline;padding:3px 0"
_TEXT = "flex:1 1 230px;min-width:0;overflow-wrap:anywhere"
_BUTTONS = "white-space:nowrap;margin-left:auto"
_FIELD = (
    f"flex:1 1 200px;min-width:0;border:1px solid rgba({GREY},0.5);border-radius:4px;"
    "padding:2px 6px;background-color:transparent;color:inherit;font-family:inherit;font-size:13px"
)
_TINTS = {"subgoal": BLUE, "hypothesis": GREEN, "uncertainty": AMBER, "rejected_path": GREY}
_STRUCK = ("drop", "rule_out")


def harvested(plan: Harvested, ticket: str) -> str:
    if not plan.items:
        return markup.callout(GREY, plain(render_text.NOTHING_HARVESTED))
    groups = []
    for kind, heading in render_text.KINDS.items():
        if rows := [
            _item(n, item, ticket) for n, item in enumerate(plan.items) if item.kind == kind
        ]:
            edge = f"border-left:3px solid rgba({_TINTS[kind]},0.8);padding-left:10px;margin:10px"
            groups.append(div(edge, div("font-weight:600;font-size:12.5px", heading), *rows))
    hint = "Open an item to read its passage."
    hint += " What you choose goes to the model with your next prompt." if ticket else ""
    title = f"Plan in the reasoning of turn {plan.turn}"
    return markup.card(title, *groups, div(f"{MUTED};margin:6px 10px", hint))


def checklist(listed: Checklist, ticket: str) -> str:
    ticket = ticket if listed.turn else ""
    rows = [_step(n, text, done, ticket) for n, (text, done) in enumerate(listed.items)]
    if ticket:
        add = markup.button("Add", f"{ticket} add 0")
        rows.append(_form(_line("Another step"), add))
    if listed.turn:
        rows.append(div(MUTED, markup.sentence("`%reasonix apply` carries out these steps.")))
    done = sum(done for _, done in listed.items)
    title = f"{listed.title} · {done} of {len(listed.items)} done"
    return markup.card(title, div("padding:4px 10px", *rows))


def _item(number: int, item: Item, ticket: str) -> str:
    text = markup.sentence(item.text)
    text = f'<s style="opacity:0.72">{text}</s>' if item.choice in _STRUCK else text
    if item.choice:
        text += " " + markup.chip(
            GREY if item.choice in _STRUCK else BLUE, render_text.chosen(item)
        )
    quote = div(f"{MUTED};font-style:italic;margin:2px 0 2px 16px", f"“{plain(item.passage)}”")
    summary = f'<summary style="cursor:pointer">{text}</summary>'
    shown = f'<details style="{_TEXT};margin:0">{summary}{quote}</details>'
    if not ticket:
        return div(_ROW, shown)
    if item.choice:
        return div(_ROW, shown, markup.button("Clear", f"{ticket} clear {number}"))
    buttons = (
        markup.button(render_text.CHOICES[choice][0], f"{ticket} {choice} {number}")
        for choice in CHOICES[item.kind]
    )
    if item.kind == "uncertainty":
        return _form(shown, _line("Your answer"), *buttons)
    return div(_ROW, shown, div(_BUTTONS, *buttons))


def _step(number: int, text: str, done: bool, ticket: str) -> str:
    sign = div("margin-right:8px;white-space:nowrap", "☑" if done else "☐", f" {number + 1}.")
    body = markup.markdown(text, tight=True)
    if not ticket:
        return div(_ROW, sign, div(_TEXT, body))
    lines = text.count("\n") + len(text) // 80 + 1
    box = f'<textarea rows="{lines}" title="Step {number + 1}" style="{_FIELD}">'
    form = _form(
        f"{box}{plain(text)}</textarea>", markup.button("Save", f"{ticket} reword {number}")
    )
    actions = [*([("Up", "raise")] if number else []), ("Remove", "remove")]
    buttons = (markup.button(label, f"{ticket} {verb} {number}") for label, verb in actions)
    editor = markup.collapsible("Edit", form)
    return div(_ROW, sign, div(_TEXT, body, editor), div(_BUTTONS, *buttons))


def _line(placeholder: str) -> str:
    return f'<input type="text" placeholder="{placeholder}" title="{placeholder}" style="{_FIELD}">'


def _form(*inside: str) -> str:
    return f'<div class="reasonix-form" style="{_ROW}">{"".join(inside)}</div>'
