"""A loopback server that speaks DeepSeek's protocol, with scripted replies and a real cache."""

import json
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat
from typing import Self
from urllib.parse import urlsplit

import msgspec

from reasonix_nb.cache_model import encoder
from reasonix_nb.cache_model.cache import CacheRules, PrefixCache, model_of
from reasonix_nb.cache_model.segments import prompt_tokens, reply_text, segments
from reasonix_nb.cache_model.tokens import Tokens, count, encode
from reasonix_nb.errors import ReasonixError
from reasonix_nb.lab.exchanges import Exchange, share_messages
from reasonix_nb.lab.server.completion import Completion, message_of, usage_of, within_limit
from reasonix_nb.lab.server.script import (
    HTTP_FAULTS,
    NEEDS_A_KEY,
    Fault,
    Say,
    Script,
    Step,
    resolve,
)
from reasonix_nb.lab.server.wire import EVENTS, Connection, Listener, error_body, event
from reasonix_nb.llm.messages import Json
from reasonix_nb.settings import FLASH, PRO

MAX_OUTPUT = 393_216
_DONE = b"data: [DONE]\n\n"
_QUEUE_TIMEOUT = {
    "error": {
        "message": "We were unable to start processing your request within the 900-second "
        "timeout limit. Please try again later."
    }
}
_BALANCE = {
    "currency": "USD",
    "total_balance": "10.00",
    "granted_balance": "10.00",
    "topped_up_balance": "0.00",
}


class PracticeServer:
    """Listens from the moment it is made until `close()`, or the end of a `with` block.

    A request takes the next step of `script`, else of a script given to `on`, else `otherwise`.
    """

    def __init__(
        self,
        script: Iterable[Step] = (),
        *,
        validate: bool = False,
        api_key: str | None = None,
        context_window: int = 1_048_576,
        models: Sequence[str] = (FLASH, PRO),
        otherwise: Step = NEEDS_A_KEY,
        rules: CacheRules | None = None,
        port: int = 0,
    ) -> None:
        if validate:
            encoder.require_encoder()
        self.exchanges: list[Exchange] = []
        self.rejected: list[Exchange] = []
        self.api_key = api_key
        self.context_window = context_window
        self._validate, self._models, self._exact = validate, models, encoder.has_encoder()
        self._script = Script(otherwise)
        self._script.add(script)
        self._cache = PrefixCache(rules)
        self._lock = threading.Lock()
        self._latest: Json = {"messages": []}
        self._script_error: Exception | None = None
        try:
            self._listener = Listener(port, self._answer)
        except (OSError, OverflowError) as error:
            raise ReasonixError(f"Cannot listen on port {port}: {error}. Try port 0.") from None
        self.url = f"http://127.0.0.1:{self._listener.server_port}"

    def __repr__(self) -> str:
        return f"<PracticeServer: {len(self.exchanges)} requests, scripted replies>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop listening, and raise what any step's function raised."""
        self._listener.close()
        error, self._script_error = self._script_error, None
        if error:
            raise error

    @property
    def requests(self) -> list[Json]:
        return [exchange.body for exchange in self.exchanges]

    def add(self, *steps: Step) -> None:
        """Queue steps. Each is used once, whatever the prompt."""
        self._script.add(steps)

    def on(self, words: str, *steps: Step) -> None:
        """Play `steps` for every prompt that holds `words`. The newest match wins."""
        with self._lock:
            self._script.on(words, steps)

    def _answer(self, client: Connection, data: bytes) -> None:
        route = (client.command, urlsplit(client.path).path.removeprefix("/v1"))
        allowed = (
            self.api_key is None or client.headers["Authorization"] == f"Bearer {self.api_key}"
        )
        if route == ("POST", "/chat/completions"):
            self._chat(client, data, allowed)
        elif not allowed:
            client.send_failure(*HTTP_FAULTS["bad_key"])
        elif route == ("GET", "/models"):
            limits = {"context_window": self.context_window, "max_output_tokens": MAX_OUTPUT}
            rows = [{"id": m, "object": "model", "owned_by": "practice"} for m in self._models]
            client.send_json(200, {"object": "list", "data": [row | limits for row in rows]})
        elif route == ("GET", "/user/balance"):
            client.send_json(200, {"is_available": True, "balance_infos": [_BALANCE]})
        else:
            client.send_failure(404, "invalid_request_error", "Not Found")

    def _chat(self, client: Connection, data: bytes, allowed: bool) -> None:
        exchange = Exchange({}, time.time(), whole=False)
        try:
            with self._lock:
                self.exchanges.append(exchange)
                number = len(self.exchanges)
                prompt = self._admit(exchange, data)
                step = self._script.next(exchange.body) if allowed else Fault("bad_key")
        except ReasonixError as error:
            return _refuse(client, exchange, 400, "invalid_request_error", str(error))
        try:
            step = resolve(step, exchange.body)
        except Exception as error:
            self._script_error = error
            return _refuse(client, exchange, 400, "script_error", f"The script failed: {error!r}")
        if isinstance(step, Fault):
            return self._fail(client, exchange, step, prompt, number)
        completion = self._complete(exchange, step, prompt, number)
        return _deliver(client, exchange, completion, step.delay)

    def _admit(self, exchange: Exchange, data: bytes) -> Tokens:
        """The prompt's tokens, unless DeepSeek would refuse the request."""
        try:
            body = exchange.body = _parse(data)
            if self._validate:
                encoder.validate(data, str(body.get("model")))
        except encoder.Invalid:
            self.rejected.append(exchange)
            raise
        if model_of(body) not in self._models:
            raise ReasonixError(
                f"The supported API model names are {', '.join(self._models)}, "
                f"but you passed {body.get('model')}."
            )
        prompt = prompt_tokens(segments(body), self._exact)
        if not body["messages"]:
            raise ReasonixError("Empty input messages")
        share_messages(self._latest, body)
        self._latest = body
        limit = body.get("max_tokens")
        if limit is not None and not (isinstance(limit, int) and 1 <= limit <= MAX_OUTPUT):
            raise ReasonixError(
                f"Invalid max_tokens value, the valid range of max_tokens is [1, {MAX_OUTPUT}]"
            )
        if (wanted := count(prompt) + (limit or 0)) > self.context_window:
            raise ReasonixError(
                f"This model's maximum context length is {self.context_window} tokens. However, "
                f"you requested {wanted} tokens ({count(prompt)} in the messages, {limit or 0} in "
                "the completion). Please reduce the length of the messages or completion."
            )
        return prompt

    def _complete(self, exchange: Exchange, say: Say, prompt: Tokens, number: int) -> Completion:
        body = exchange.body
        say = within_limit(say, body, self._exact)
        message = message_of(say, body, number)
        output = encode(reply_text(body, message), self._exact)
        with self._lock:
            hit = self._cache.serve(body, prompt, output, time.time())
        usage = usage_of(body, message, count(prompt), hit, self._exact)
        return Completion(number, model_of(body), message, say.finish_reason, usage)

    def _fail(
        self, client: Connection, exchange: Exchange, fault: Fault, prompt: Tokens, number: int
    ) -> None:
        if fault.kind in HTTP_FAULTS:
            return _refuse(client, exchange, *HTTP_FAULTS[fault.kind], fault.retry_after)
        exchange.error = fault.kind
        streams = exchange.body.get("stream")
        content_type = EVENTS if streams else "application/json"
        say = fault.say or Say()
        match fault.kind:
            case "silence":
                client.stay_silent()
            case "empty_body":
                client.send_pieces(content_type, [])
            case "keep_alive":
                comment = b": keep-alive\n\n" if streams else b"\n"
                client.send_pieces(content_type, repeat(comment), say.delay or 0.05)
            case "insufficient_system_resource":
                completion = self._complete(exchange, say, prompt, number)
                completion.finish_reason = fault.kind
                _deliver(client, exchange, completion, say.delay)
            case _:
                begun = Completion(
                    number, model_of(exchange.body), message_of(say, exchange.body, number), "", {}
                )
                client.send_pieces(content_type, _broken_off(begun, fault, streams), say.delay)
        return None


def _parse(data: bytes) -> Json:
    try:
        return msgspec.json.decode(data, type=Json)
    except (ValueError, RecursionError) as error:
        raise encoder.Invalid(f"Failed to parse the request body as JSON: {error}") from None


def _refuse(
    client: Connection,
    exchange: Exchange,
    status: int,
    kind: str,
    message: str,
    retry_after: float | None = None,
) -> None:
    exchange.status, exchange.error = status, message
    client.send_json(status, error_body(kind, message), retry_after)


def _deliver(client: Connection, exchange: Exchange, completion: Completion, delay: float) -> None:
    exchange.reply = completion.message

    def pieces() -> Iterator[bytes]:
        *chunks, last = map(event, completion.chunks())
        yield from chunks if delay else [b"".join(chunks)]
        # Recorded first, so that a client that has read the end always finds it recorded.
        exchange.usage, exchange.whole = completion.usage, True
        yield last + _DONE

    if exchange.body.get("stream"):
        client.send_pieces(EVENTS, pieces(), delay)
    else:
        exchange.usage, exchange.whole = completion.usage, True
        client.send_json(200, completion.whole())


def _broken_off(completion: Completion, fault: Fault, streams: object) -> list[bytes]:
    errs = fault.kind == "error_in_200"
    if not streams:
        text = json.dumps(_QUEUE_TIMEOUT if errs else completion.whole()).encode()
        return [text if errs else text[: len(text) // 2]]
    chunks = completion.chunks()[:-1] if fault.say or not errs else []
    sent = chunks[: len(chunks) // 2 + 1 if fault.after is None else fault.after]
    return [*map(event, sent), *[event(_QUEUE_TIMEOUT)] * errs]
