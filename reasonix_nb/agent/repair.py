"""Repairs a reply before it is logged, and writes the nudge for an empty one."""

from msgspec import structs

from reasonix_nb.agent.prompts import PROMPTS
from reasonix_nb.events import Listener, Repaired, Retracted, Said
from reasonix_nb.llm.messages import Message, Reply
from reasonix_nb.llm.repair.scavenge import scavenge
from reasonix_nb.llm.repair.storm import merge_duplicates
from reasonix_nb.tools.tags import note
from reasonix_nb.tools.toolbox import REQUIRED


def repaired(reply: Reply, emit: Listener) -> Reply:
    content, calls = reply.message.content, reply.message.tool_calls
    if not calls and reply.finish_reason == "stop":
        rest, calls = scavenge(content, REQUIRED)
        if calls:
            emit(Retracted(""))
            emit(Said(content := rest))
            emit(Repaired("scavenge", "A call written as text was recovered."))
    if len(merged := merge_duplicates(calls)) < len(calls):
        emit(Repaired("storm", "Duplicate calls in one reply were merged."))
    message = structs.replace(reply.message, content=content, tool_calls=merged)
    return structs.replace(reply, message=message)


def nudge(empty: Message, emit: Listener, *, has_tools: bool) -> Message:
    """A call found in the reasoning is never run: the model may have changed its mind."""
    if leaked := has_tools and bool(scavenge(empty.reasoning, REQUIRED)[1]):
        emit(Repaired("scavenge", "A call left in the reasoning was asked for again."))
    return Message("user", note(PROMPTS["nudge_call" if leaked else "nudge"]))
