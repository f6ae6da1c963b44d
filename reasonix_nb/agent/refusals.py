"""Drops text that the service refused, since every later request that held it would fail."""

from msgspec import structs

from reasonix_nb.agent.prompts import PROMPTS
from reasonix_nb.llm.messages import Message
from reasonix_nb.store.conversation import Conversation
from reasonix_nb.store.records import Rewritten
from reasonix_nb.store.thread import Thread

_REASON = "refused text dropped"


def drop_refused(conversation: Conversation, thread: Thread) -> None:
    """Blank what was added since the last answered request. A second refusal drops more."""
    again = thread.rewrite_reason == _REASON
    messages = tuple(
        _blanked(message) if again or message.role != "assistant" else message
        for message in thread.log[thread.accepted :]
    )
    # At first, what the dropped text told is told again. If that is refused too, the notebook
    # itself may be the cause: its cells then count as listed, and the model reads what it needs.
    known = thread.known | thread.known_when_answered
    if again:
        known = {
            subject: "-" + fact[1:] if fact.startswith("+") and fact != "+" else fact
            for subject, fact in thread.known.items()
            if not subject.endswith((" output", " figures")) and subject != "plan"
        }
    known = {subject: fact for subject, fact in known.items() if fact}
    conversation.record(Rewritten(thread.name, _REASON, thread.accepted, messages, known))


def _blanked(message: Message) -> Message:
    calls = tuple(structs.replace(call, arguments="{}") for call in message.tool_calls)
    return Message(message.role, PROMPTS["dropped"], "", calls, message.call_id)
