"""Applies changes that agents commonly make to their requests to any conversation."""

import random
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, structs

from reasonix_nb.cache_model.cache import CacheRules, model_of
from reasonix_nb.cache_model.segments import text_of
from reasonix_nb.errors import ReasonixError
from reasonix_nb.lab.analysis.report import Analysis
from reasonix_nb.lab.analysis.sources import load
from reasonix_nb.lab.exchanges import Exchange
from reasonix_nb.llm.messages import Json
from reasonix_nb.settings import FLASH, PRO

Count = Annotated[int, Meta(ge=0)]
_CLOCK_START = datetime(2027, 1, 4, 9, tzinfo=UTC)
_SUMMARY_CHARACTERS = 1000
_ASK_FOR_SUMMARY = {"role": "user", "content": "Summarise the conversation so far."}


class Changes(Struct, frozen=True, forbid_unknown_fields=True):
    """The options of `vary`. 0 and False leave the conversation as it is."""

    clock: bool = False
    """Begin the system prompt with the time."""
    shuffle_tools: bool = False
    strip_reasoning: bool = False
    """Drop the reasoning of earlier turns."""
    window: Count = 0
    """Send only this many of the latest messages."""
    keep_results: Count = 0
    """Rewrite all tool results but this many of the latest."""
    compact_at: Count = 0
    """Before this request, pay for a summary that replaces the history."""
    switch_at: Count = 0
    """From this request on, use the other model."""


def vary(source: Any, *, rules: CacheRules | None = None, **changes: Any) -> Analysis:
    """Analyse `source` as if it had been sent with the given `Changes`, and the same replies."""
    try:
        wanted = msgspec.convert(changes, Changes)
    except msgspec.ValidationError as error:
        names = ", ".join(Changes.__struct_fields__)
        raise ReasonixError(f"{error}. The changes are {names}.") from None
    exchanges = load(source)
    if wanted.switch_at:
        exchanges[wanted.switch_at :] = map(_switch_model, exchanges[wanted.switch_at :])
    if 0 < wanted.compact_at < len(exchanges):
        exchanges[wanted.compact_at :] = _compact(exchanges[wanted.compact_at :])
    varied = [_with_fields(e, _changed_fields(e.body, n, wanted)) for n, e in enumerate(exchanges)]
    return Analysis(varied, rules or getattr(source, "rules", CacheRules()))


def _with_fields(exchange: Exchange, fields: Json) -> Exchange:
    body = exchange.body | fields
    return exchange if body == exchange.body else structs.replace(exchange, body=body, usage=None)


def _switch_model(exchange: Exchange) -> Exchange:
    return _with_fields(exchange, {"model": FLASH if model_of(exchange.body) == PRO else PRO})


def _changed_fields(body: Json, index: int, changes: Changes) -> Json:
    system, log = _split_system(body["messages"])
    if changes.window:
        start = max(len(log) - changes.window, 0)
        # A result cannot be sent without its call.
        while start and log[start]["role"] == "tool":
            start -= 1
        log = log[start:]
    if changes.keep_results:
        old = _indices_of(log, "tool")[: -changes.keep_results]
        _rewrite(log, old, lambda message: message | {"content": "[old output removed]"})
    if changes.strip_reasoning:
        earlier = _indices_of(log[: max(_indices_of(log, "user"), default=0)], "assistant")
        _rewrite(log, earlier, lambda message: message | {"reasoning_content": ""})
    if changes.clock:
        now = f"Current time: {_CLOCK_START + timedelta(seconds=17 * index):%Y-%m-%d %H:%M:%S}"
        system[:1] = [{"role": "system", "content": "\n".join([now, *map(text_of, system[:1])])}]
    fields = {"messages": system + log}
    if changes.shuffle_tools and (tools := body.get("tools")):
        fields["tools"] = random.Random(index).sample(tools, len(tools))
    return fields


def _compact(exchanges: list[Exchange]) -> Iterator[Exchange]:
    history = exchanges[0].body["messages"]
    history = history[:-1] if history[-1]["role"] == "user" else history
    system, log = _split_system(history)
    # Only its length matters here, so an extract stands in for a model's summary.
    summary = " ".join(text_of(m) for m in log if m["role"] != "tool")[-_SUMMARY_CHARACTERS:]
    yield Exchange(
        exchanges[0].body | {"messages": [*history, _ASK_FOR_SUMMARY]},
        exchanges[0].at,
        reply={"role": "assistant", "content": summary},
    )
    start = [*system, {"role": "user", "content": f"Summary of earlier work: {summary}"}]
    for exchange in exchanges:
        messages = exchange.body["messages"]
        continues = messages[: len(history)] == history
        yield _with_fields(
            exchange, {"messages": start + messages[len(history) :]} if continues else {}
        )


def _split_system(messages: list[Json]) -> tuple[list[Json], list[Json]]:
    start = next((n for n, m in enumerate(messages) if m["role"] != "system"), len(messages))
    return messages[:start], messages[start:]


def _indices_of(log: list[Json], role: str) -> list[int]:
    return [index for index, message in enumerate(log) if message["role"] == role]


def _rewrite(log: list[Json], indices: list[int], change: Callable[[Json], Json]) -> None:
    for index in indices:
        log[index] = change(log[index])
