"""Reads requests from wherever they were kept."""

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from reasonix_nb.agent.agent import Agent
from reasonix_nb.errors import ReasonixError
from reasonix_nb.lab.exchanges import Exchange, share_messages, wire_usage
from reasonix_nb.llm.messages import Json

VERSION = 1
_LOOK_AHEAD = 8


def load(source: Any) -> list[Exchange]:
    """The answered requests of an agent, a server, a capture, a JSONL file or a list."""
    if isinstance(source, str | os.PathLike):
        found = _read(Path(source).expanduser())
    elif isinstance(source, Agent):
        found = _sent_by(source)
    else:
        items = getattr(source, "exchanges", source)
        if isinstance(items, dict) or not isinstance(items, Iterable):
            raise ReasonixError(
                "Give the lab an agent, a practice server, a Capture, a JSONL file's path or a "
                f"list of requests, not {type(source).__name__}."
            )
        found = (_exchange(item, f"Request {n}") for n, item in enumerate(items))
    answered = [exchange for exchange in found if exchange.status == 200]
    if not answered:
        raise ReasonixError("There are no answered requests to analyse yet.")
    return [
        msgspec.structs.replace(exchange, reply=exchange.reply or _quoted_reply(answered, place))
        for place, exchange in enumerate(answered)
    ]


def line_of(exchange: Exchange) -> str:
    fields = msgspec.structs.asdict(exchange)
    return json.dumps({"version": VERSION, "request": fields.pop("body"), **fields}) + "\n"


def _sent_by(agent: Agent) -> Iterator[Exchange]:
    conversation = agent.conversation
    for request in conversation.requests:
        attempt = request.attempt
        usage = wire_usage(attempt.usage)
        yield Exchange(conversation.body(request), attempt.at, usage=usage, whole=attempt.answered)


def _read(path: Path) -> Iterator[Exchange]:
    latest: Json = {"messages": []}
    try:
        with path.open(encoding="utf-8-sig") as lines:
            for number, line in enumerate(lines, 1):
                if line.strip():
                    exchange = _exchange(_parse(line), f"Line {number} of {path}")
                    share_messages(latest, exchange.body)
                    latest = exchange.body
                    yield exchange
    except (OSError, UnicodeDecodeError) as error:
        raise ReasonixError(f"Cannot read {path}: {error}") from None


def _parse(line: str) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None


def _exchange(item: Any, where: str) -> Exchange:
    if isinstance(item, Exchange):
        return item
    record = item if isinstance(item, dict) else {}
    if record.get("version", VERSION) != VERSION:
        raise ReasonixError(f"{where} was written by another version. Upgrade reasonix-nb.")
    if "messages" in record:
        record = {"request": record}
    body = record.get("request", record.get("body"))
    try:
        msgspec.convert(record | {"body": body}, _Shape)
        return msgspec.convert(record | {"body": body}, Exchange)
    except msgspec.ValidationError as error:
        raise ReasonixError(
            f"{where} is not a chat-completions request ({error}). Expected one JSON object: "
            '{"model": ..., "messages": [...]}, or {"request": ..., "reply": ...}.'
        ) from None


class _Function(Struct):
    name: str
    arguments: str


class _Call(Struct):
    function: _Function


class _Message(Struct):
    role: str
    content: str | list[Json] | None = None
    reasoning_content: str | None = None
    tool_calls: list[_Call] | None = None


class _Request(Struct):
    messages: list[_Message]


class _Usage(Struct):
    completion_tokens: Annotated[int, Meta(ge=0)] = 0
    prompt_cache_hit_tokens: int | None = None
    prompt_tokens_details: dict[str, int | None] | None = None


class _Shape(Struct):
    """What the lab relies on in a record. The record itself is kept as it came."""

    body: _Request
    reply: _Message | None = None
    usage: _Usage | None = None
    at: Annotated[float, Meta(ge=0, le=1e11)] | None = None


def _quoted_reply(exchanges: list[Exchange], place: int) -> Json | None:
    """A reply that was not recorded usually stands in one of the next requests."""
    asked = exchanges[place].body["messages"][-1:]
    for later in exchanges[place + 1 : place + 1 + _LOOK_AHEAD]:
        messages: list[Json] = later.body["messages"]
        for index in range(len(messages) - 1, 0, -1):
            if messages[index].get("role") == "assistant":
                if [messages[index - 1]] == asked:
                    return messages[index]
                break
    return None
