"""Turns a turn's reasoning into a plan, with one cheap request in a thread of its own."""

from dataclasses import replace

from reasonix_nb.agent.model import Model
from reasonix_nb.agent.plan_prompts import WORDS
from reasonix_nb.errors import ReasonixError
from reasonix_nb.events import Harvested, Item, Progress
from reasonix_nb.llm.messages import Json, Message
from reasonix_nb.notebook.outputs import clip
from reasonix_nb.settings import FLASH, PRO
from reasonix_nb.store.records import Planned, Prefix

_LONGEST_REASONING = 200_000
_LONGEST_REPLY = 4096


def harvest(model: Model, reasoning: str) -> None:
    """Record and show the plan of `model.turn`, or raise to say why there is none."""
    if not reasoning.strip():
        raise ReasonixError("This turn has no reasoning. The `smart` and `max` presets think.")
    conversation, endpoint = model.conversation, model.client.endpoint
    model.emit(Progress("Harvesting the plan"))
    prefix = Prefix((Message("system", WORDS["harvest"]),))
    thread = conversation.thread(f"harvest {len(conversation.threads)}", prefix)
    conversation.log(
        thread, Message("user", clip(reasoning, min(_LONGEST_REASONING, endpoint.window)))
    )
    extra: Json = {"response_format": {"type": "json_object"}}
    if endpoint.model == PRO and endpoint.dialect == "deepseek":
        extra["model"] = FLASH
    settings = model.settings.changed(effort="none", max_tokens=_LONGEST_REPLY)
    # Unheard, because a retry's retraction would take the turn's answer off the screen.
    unheard = replace(model, settings=settings, emit=lambda _: None)
    reply = unheard.reply(thread, "harvest", extra=extra)
    items = _grounded(reply.message.content, thread.log[0].content)
    conversation.record(Planned(model.turn, items))
    model.emit(Harvested(model.turn, conversation.plans[model.turn]))


def _grounded(reply: str, reasoning: str) -> tuple[Item, ...]:
    """The items whose passages are in the reasoning, however their lines were broken."""
    from pydantic import ValidationError

    from reasonix_nb.agent.plan_state import PlanState

    try:
        # A server that ignores JSON mode puts a fence or a sentence around the object.
        state = PlanState.model_validate_json(reply[reply.find("{") : reply.rfind("}") + 1])
    except ValidationError:
        raise ReasonixError("The reply was not a plan in JSON. Harvest again to retry.") from None
    reasoning = _one_line(reasoning)
    items = (Item(kind, _one_line(p.text), _one_line(p.passage)) for kind, p in state.points())
    return tuple(dict.fromkeys(i for i in items if i.text and i.passage and i.passage in reasoning))


def _one_line(text: str) -> str:
    return " ".join(text.split())
