"""Recorded requests and their responses."""

from msgspec import Struct

from reasonix_nb.llm.messages import Json, Usage


class Exchange(Struct, omit_defaults=True):
    """One request and its response."""

    body: Json
    at: float | None = None
    """When the request arrived, as `time.time()` gives it."""
    status: int = 200
    reply: Json | None = None
    usage: Json | None = None
    """In wire format; None if the client never received it."""
    whole: bool = True
    """Whether the complete reply was delivered."""
    error: str = ""

    @property
    def reported_hit_tokens(self) -> int | None:
        usage = self.usage or {}
        cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens")
        hits: int | None = usage.get("prompt_cache_hit_tokens", cached)
        return hits


def share_messages(earlier: Json, body: Json) -> None:
    """Make `body` share equal messages with `earlier`, so each is stored in memory once."""
    messages = body["messages"]
    for index, (old, new) in enumerate(zip(earlier["messages"], messages, strict=False)):
        if old == new:
            messages[index] = old


def wire_usage(usage: Usage | None) -> Json | None:
    if usage is None:
        return None
    return {
        "prompt_tokens": usage.prompt_tokens,
        "prompt_cache_hit_tokens": usage.hit_tokens,
        "completion_tokens": usage.output_tokens,
    }
