"""The two ways in which a log is rewritten: summarised when full, or rid of refused text."""

from msgspec import structs

from reasonix_nb.agent.model import Model
from reasonix_nb.agent.prompts import PROMPTS, note
from reasonix_nb.context.conversation import Conversation
from reasonix_nb.context.records import Rewritten
from reasonix_nb.context.thread import Thread
from reasonix_nb.events import Notice, Progress
from reasonix_nb.llm.messages import Message

_FULL = 0.8
_DROPPED = "refused text dropped"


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
        conversation.mend(thread, maybe_sent=True)
        model.emit(Notice("The summary came back incomplete, so the history is kept.", True))
        return False
    message = Message("user", f"<summary>\n{summary}\n</summary>")
    conversation.record(Rewritten(thread.name, "compaction", 0, (message,)))
    model.emit(Notice(f"Compacted the conversation from {size:,} to {thread.tokens():,} tokens."))
    return True


def drop_refused(conversation: Conversation, thread: Thread) -> None:
    """Blank what was added since the last answered request, or every later one would fail."""
    # The model's own last reply goes only if dropping the rest has not been enough.
    again = thread.rewrite_reason == _DROPPED
    messages = tuple(
        _blanked(message) if again or message.role != "assistant" else message
        for message in thread.log[thread.accepted :]
    )
    # Which cells the dropped text showed is no longer known, so each counts as only listed.
    known = {
        subject: "-" + fact[1:] if fact.startswith("+") and fact != "+" else fact
        for subject, fact in thread.known.items()
        if not subject.endswith((" output", " figures")) and subject not in ("plan", "read only")
    }
    conversation.record(Rewritten(thread.name, _DROPPED, thread.accepted, messages, known))


def _blanked(message: Message) -> Message:
    calls = tuple(structs.replace(call, arguments="{}") for call in message.tool_calls)
    return Message(message.role, PROMPTS["dropped"], "", calls, message.call_id)
