"""Asks the model on behalf of one turn, and enters every request in the ledger."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from msgspec import structs

from reasonix_nb.agent.prompts import PROMPTS
from reasonix_nb.events import Listener, Replied, Retracted, Totals
from reasonix_nb.llm.failures import ContentRejected
from reasonix_nb.llm.messages import Attempt, Json, Message, Reply
from reasonix_nb.llm.prices import PriceList
from reasonix_nb.settings import Settings
from reasonix_nb.store import ledger
from reasonix_nb.store.conversation import Conversation
from reasonix_nb.store.records import Requested, Rewritten
from reasonix_nb.store.thread import Thread

if TYPE_CHECKING:
    from reasonix_nb.llm.client import Client

_REASON = "refused text dropped"


@dataclass
class Model:
    """The client, bound to one turn of one conversation."""

    client: "Client"
    conversation: Conversation
    settings: Settings
    turn: int
    emit: Listener

    def __post_init__(self) -> None:
        self._first_request = len(self.conversation.requests)

    def reply(
        self, thread: Thread, purpose: str, *, quiet: bool = False, extra: Json | None = None
    ) -> Reply:
        """`quiet` keeps the reply's text off the screen."""
        settings = self.settings
        options = self.client.endpoint.options(
            settings.effort, thread.tokens(), settings.max_tokens
        )
        options |= extra or {}
        prices = PriceList(settings.prices, settings.holidays)

        def bill(attempt: Attempt) -> None:
            ledger.bill(self.conversation, thread, options, attempt, self.turn, purpose, prices)

        def only_retries(event: object) -> None:
            if isinstance(event, Retracted):
                self.emit(event)

        try:
            listener = only_retries if quiet else self.emit
            reply = self.client.complete(thread.body(options), listener, bill)
        except ContentRejected as refusal:
            _drop_refused(self.conversation, thread)
            raise ContentRejected(
                f"{refusal} The text that this request added was dropped from the conversation, "
                "so you can go on with another prompt."
            ) from None
        self.emit(Replied(self.totals(), self.server_notice))
        return reply

    def totals(self, currency: str = "") -> Totals:
        return ledger.totals(self._requests, currency or self.settings.currency)

    @property
    def server_notice(self) -> str:
        return self._requests[-1].attempt.notice if self._requests else ""

    @property
    def _requests(self) -> list[Requested]:
        return self.conversation.requests[self._first_request :]


def _drop_refused(conversation: Conversation, thread: Thread) -> None:
    """Blank what was added since the last answered request, or every later one would fail too."""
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
