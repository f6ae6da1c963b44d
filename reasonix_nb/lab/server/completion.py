"""A scripted reply in DeepSeek's wire format."""

import time
from collections.abc import Iterator

from msgspec import Struct

from reasonix_nb.cache_model.segments import effort_of, reply_text
from reasonix_nb.cache_model.tokens import count, encode
from reasonix_nb.lab.server.script import Call, Say
from reasonix_nb.llm.messages import Json

_CHUNK_CHARS = 16


class Completion(Struct):
    """A chat completion, which can be sent as one response or as stream chunks."""

    number: int
    model: str
    message: Json
    finish_reason: str
    usage: Json

    def response(self) -> Json:
        return self._envelope("chat.completion", {"message": self.message}, last=True)

    def chunks(self) -> list[Json]:
        last = self._envelope("chat.completion.chunk", {"delta": {"content": ""}}, last=True)
        return [
            *(self._envelope("chat.completion.chunk", {"delta": d}) for d in self._deltas()),
            last,
        ]

    def _deltas(self) -> Iterator[Json]:
        has_reasoning = "reasoning_content" in self.message
        if has_reasoning:
            yield {"role": "assistant", "content": None, "reasoning_content": ""}
        else:
            yield {"role": "assistant", "content": ""}
        for piece in _pieces(self.message.get("reasoning_content", "")):
            yield {"content": None, "reasoning_content": piece}
        for piece in _pieces(self.message["content"]):
            yield {"content": piece} | ({"reasoning_content": None} if has_reasoning else {})
        for index, call in enumerate(self.message.get("tool_calls", ())):
            function = call["function"]
            yield {
                "tool_calls": [{"index": index, **call, "function": function | {"arguments": ""}}]
            }
            for piece in _pieces(function["arguments"]):
                yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}

    def _envelope(self, kind: str, choice: Json, last: bool = False) -> Json:
        finish_reason = self.finish_reason if last else None
        return {
            "id": f"practice-{self.number}",
            "object": kind,
            "created": int(time.time()),
            "model": self.model,
            "system_fingerprint": "practice",
            "choices": [{"index": 0, **choice, "logprobs": None, "finish_reason": finish_reason}],
        } | ({"usage": self.usage} if last else {})


def message_of(say: Say, body: Json, number: int) -> Json:
    message: Json = {"role": "assistant", "content": say.text}
    if say.reasoning is not None and effort_of(body) != "none":
        message["reasoning_content"] = say.reasoning
    if say.calls:
        message["tool_calls"] = [
            {
                "id": f"call_{index:02}_practice{number:016}",
                "type": "function",
                "function": {"name": call.name, "arguments": call.arguments},
            }
            for index, call in enumerate(say.calls)
        ]
    return message


def output_tokens(body: Json, message: Json, exact: bool) -> int:
    # The token that ends the message is not billed.
    return max(count(encode(reply_text(body, message), exact)) - 1, 1)


def truncate_to_max_tokens(say: Say, body: Json, exact: bool) -> Say:
    """Truncate the reply, at about the right point, if it is longer than `max_tokens`."""
    limit, needed = body.get("max_tokens"), output_tokens(body, message_of(say, body, 0), exact)
    if not limit or needed <= limit:
        return say
    reasoning = say.reasoning if effort_of(body) != "none" else None
    texts = [reasoning or "", say.text, *(call.arguments for call in say.calls)]
    remaining = sum(map(len, texts)) * limit // needed
    for index, text in enumerate(texts):
        texts[index], remaining = text[:remaining], max(remaining - len(text), 0)
    calls = [Call(c.name, text) for c, text in zip(say.calls, texts[2:], strict=True) if text]
    return Say(
        texts[1], *calls, reasoning=reasoning and texts[0], finish_reason="length", delay=say.delay
    )


def usage_of(body: Json, message: Json, prompt: int, hit: int, exact: bool) -> Json:
    needed = output_tokens(body, message, exact)
    output = min(needed, body.get("max_tokens") or needed)
    usage: Json = {
        "prompt_tokens": prompt,
        "completion_tokens": output,
        "total_tokens": prompt + output,
        "prompt_tokens_details": {"cached_tokens": hit},
        "prompt_cache_hit_tokens": hit,
        "prompt_cache_miss_tokens": prompt - hit,
    }
    if effort_of(body) != "none":
        reasoning = count(encode(message.get("reasoning_content", ""), exact))
        usage["completion_tokens_details"] = {"reasoning_tokens": min(reasoning, output)}
    return usage


def _pieces(text: str) -> Iterator[str]:
    return (text[start : start + _CHUNK_CHARS] for start in range(0, len(text), _CHUNK_CHARS))
