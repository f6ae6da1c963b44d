"""Replaces a log that is nearly full by a summary of it."""

from reasonix_nb.agent.model import Model
from reasonix_nb.agent.prompts import PROMPTS
from reasonix_nb.events import Notice, Progress
from reasonix_nb.llm.messages import Message
from reasonix_nb.store.records import Rewritten
from reasonix_nb.store.thread import Thread
from reasonix_nb.tools.tags import note, tagged

_FULL = 0.8


def is_full(thread: Thread, window: int, adding: int = 0) -> bool:
    return bool(thread.accepted) and thread.tokens() + adding >= _FULL * window


def compact(model: Model, thread: Thread) -> bool:
    """Ask for a summary as the next message of the log, so that the request hits the cache."""
    conversation, size = model.conversation, thread.tokens()
    model.emit(Progress("Summarising the conversation"))
    conversation.log(thread, Message("user", note(PROMPTS["summarise"])))
    reply = model.reply(thread, "compaction", quiet=True)
    summary = reply.message.content.strip()
    if not summary or reply.finish_reason != "stop" or reply.message.tool_calls:
        conversation.close_request(thread, maybe_sent=True)
        model.emit(Notice("The summary came back incomplete, so the history is kept.", True))
        return False
    message = Message("user", tagged("summary", f"\n{summary}\n"))
    conversation.record(Rewritten(thread.name, "compaction", 0, (message,)))
    model.emit(Notice(f"Compacted the conversation from {size:,} to {thread.tokens():,} tokens."))
    return True
