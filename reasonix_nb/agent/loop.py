"""One turn: say the prompt, carry out the calls until there are none, offer the draft."""

from collections.abc import Sequence

from reasonix_nb.agent import compaction, replies
from reasonix_nb.agent.limits import Limits, Paused
from reasonix_nb.agent.model import Model
from reasonix_nb.agent.notes import context_notes
from reasonix_nb.agent.prompts import PROMPTS, note
from reasonix_nb.cache_model.tokens import estimate_tokens
from reasonix_nb.events import Notice, Said
from reasonix_nb.llm.messages import Message, Reply
from reasonix_nb.store.conversation import STOPPED
from reasonix_nb.store.thread import Thread
from reasonix_nb.tools.context import ToolContext
from reasonix_nb.tools.toolbox import Ending, Toolbox

_CUT_SHORT = {
    "length": "The answer reached the output limit and is cut off.",
    "content_filter": "The service's content filter cut the answer off.",
}


class Loop:
    def __init__(self, model: Model, thread: Thread, context: ToolContext) -> None:
        self.model = model
        self.thread = thread
        self.context = context
        self.toolbox = Toolbox(context)
        self._limits = Limits(model, context.gate)
        self._has_tools = bool(thread.prefix.tools)
        self._may_compact = self._may_nudge = True

    def run(self, prompt: str, attachments: Sequence[str]) -> str:
        """Returns the answer. Raises `Refused` or `Paused` where the turn ends without one."""
        request = [*attachments, prompt]
        self._make_room(sum(map(estimate_tokens, request)))
        self._say(*request)
        while calls := (reply := self._next_reply(request)).message.tool_calls:
            results = self.toolbox.run(calls, reply.finish_reason)
            for call, result in zip(calls, results, strict=True):
                self._log(Message("tool", result.text, call_id=call.id, images=result.images))
            if self.toolbox.ending:
                return self._end_early(self.toolbox.ending)
        if warning := _CUT_SHORT.get(reply.finish_reason):
            self.context.emit(Notice(warning, warning=True))
        return reply.message.content

    def _next_reply(self, request: Sequence[str]) -> Reply:
        self._limits.check()
        if self._make_room():
            self._say(note(PROMPTS["carry_on"]), *request)
        reply = self.model.reply(self.thread, "turn")
        if reply.finish_reason == "echo":
            self._log(Message("assistant", STOPPED))
            raise Paused("The model's reasoning was repeating one phrase, so it was cut off.")
        if self._has_tools:
            reply = replies.repaired(reply, self.context.emit)
        self._log(reply.message)
        if reply.message.content.strip() or reply.message.tool_calls:
            return reply
        if not self._may_nudge:
            raise Paused("The model gave no answer, even when asked again. Try rewording it.")
        self._may_nudge = False
        self._log(replies.nudge(reply.message, self.context.emit, has_tools=self._has_tools))
        return self._next_reply(request)

    def _end_early(self, ending: Ending) -> str:
        if ending.refusal:
            raise ending.refusal
        if ending.storm:
            raise Paused("Stopped, because the model kept repeating itself.")
        self.context.emit(Said(ending.answer))
        return ending.answer

    def _make_room(self, adding: int = 0) -> bool:
        if not (self._may_compact and compaction.is_full(self.thread, self.context.window, adding)):
            return False
        self._may_compact = compaction.compact(self.model, self.thread)
        self.context.view.known = self.thread.known
        return self._may_compact

    def _say(self, *parts: str) -> None:
        notes = context_notes(self.context) if self._has_tools else []
        self._log(Message("user", "\n\n".join([*notes, *parts])))

    def _log(self, message: Message) -> None:
        told, self.context.view.told = self.context.view.told, {}
        self.model.conversation.log(self.thread, message, told)
