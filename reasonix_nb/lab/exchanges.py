"""Requests with what came of them."""

from msgspec import Struct

from reasonix_nb.llm.messages import Json


class Exchange(Struct, omit_defaults=True):
    body: Json
    at: float | None = None
    """When the request arrived, as `time.time()` gives it."""
    status: int = 200
    reply: Json | None = None
    usage: Json | None = None
    """As on the wire; None if the client was never told."""
    whole: bool = True
    """Whether a reply was delivered to its end."""
    error: str = ""


def share_messages(earlier: Json, body: Json) -> None:
    """Make `body` reuse what `earlier` holds, so that a conversation is kept in memory once."""
    messages = body["messages"]
    for place, (old, new) in enumerate(zip(earlier["messages"], messages, strict=False)):
        if old == new:
            messages[place] = old
