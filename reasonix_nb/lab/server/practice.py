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
from reasonix_nb.lab.server.completion import (
    Completion,
    message_of,
    truncate_to_max_tokens,
    usage_of,
)
from reasonix_nb.lab.server.script import (
    HTTP_FAULTS,
    NEEDS_A_KEY,
    Fault,
    Say,
    Script,
    Step,
    resolve,
)
from reasonix_nb.lab.server.wire import (
    EVENT_STREAM,
    LoopbackServer,
    RequestHandler,
    error_body,
    event,
)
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
            self._http = LoopbackServer(port, self._handle)
        except (OSError, OverflowError) as error:
            raise ReasonixError(f"Cannot listen on port {port}: {error}. Try port 0.") from None
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    def __repr__(self) -> str:
        return f"<PracticeServer: {len(self.exchanges)} requests, scripted replies>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop listening, and raise what any step's function raised."""
        self._http.close()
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

    def _handle(self, client: RequestHandler, data: bytes) -> None:
        route = (client.command, urlsplit(client.path).path.removeprefix("/v1"))
        authorized = (
            self.api_key is None or client.headers["Authorization"] == f"Bearer {self.api_key}"
        )
        if route == ("POST", "/chat/completions"):
            self._chat(client, data, authorized)
        elif not authorized:
            client.send_failure(*HTTP_FAULTS["bad_key"])
        elif route == ("GET", "/models"):
            limits = {"context_window": self.context_window, "max_output_tokens": MAX_OUTPUT}
            rows = [{"id": m, "object": "model", "owned_by": "practice"} for m in self._models]
            client.send_json(200, {"object": "list", "data": [row | limits for row in rows]})
        elif route == ("GET", "/user/balance"):
            client.send_json(200, {"is_available": True, "balance_infos": [_BALANCE]})
        else:
            client.send_failure(404, "invalid_request_error", "Not Found")

    def _chat(self, client: RequestHandler, data: bytes, authorized: bool) -> None:
        exchange = Exchange({}, time.time(), whole=False)
        try:
            with self._lock:
                self.exchanges.append(exchange)
                number = len(self.exchanges)
                prompt = self._check_request(exchange, data)
                step = self._script.next(exchange.body) if authorized else Fault("bad_key")
        except ReasonixError as error:
            return _send_error(client, exchange, 400, "invalid_request_error", str(error))
        try:
            step = resolve(step, exchange.body)
        except Exception as error:
            self._script_error = error
            return _send_error(
                client, exchange, 400, "script_error", f"The script failed: {error!r}"
            )
        if isinstance(step, Fault):
            return self._send_fault(client, exchange, step, prompt, number)
        completion = self._complete(exchange, step, prompt, number)
        return _send_completion(client, exchange, completion, step.delay)

    def _check_request(self, exchange: Exchange, data: bytes) -> Tokens:
        """Return the prompt's tokens, or raise if DeepSeek would reject the request."""
        try:
            body = exchange.body = _parse(data)
            if self._validate:
                encoder.validate(data, str(body.get("model")))
        except encoder.InvalidRequest:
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
        if (total := count(prompt) + (limit or 0)) > self.context_window:
            raise ReasonixError(
                f"This model's maximum context length is {self.context_window} tokens. However, "
                f"you requested {total} tokens ({count(prompt)} in the messages, {limit or 0} in "
                "the completion). Please reduce the length of the messages or completion."
            )
        return prompt

    def _complete(self, exchange: Exchange, say: Say, prompt: Tokens, number: int) -> Completion:
        body = exchange.body
        say = truncate_to_max_tokens(say, body, self._exact)
        message = message_of(say, body, number)
        output = encode(reply_text(body, message), self._exact)
        with self._lock:
            hit = self._cache.serve(body, prompt, output, time.time())
        usage = usage_of(body, message, count(prompt), hit, self._exact)
        return Completion(number, model_of(body), message, say.finish_reason, usage)

    def _send_fault(
        self, client: RequestHandler, exchange: Exchange, fault: Fault, prompt: Tokens, number: int
    ) -> None:
        if fault.kind in HTTP_FAULTS:
            return _send_error(client, exchange, *HTTP_FAULTS[fault.kind], fault.retry_after)
        exchange.error = fault.kind
        is_streaming = exchange.body.get("stream")
        content_type = EVENT_STREAM if is_streaming else "application/json"
        say = fault.say or Say()
        match fault.kind:
            case "silence":
                client.stay_silent()
            case "empty_body":
                client.send_chunked(content_type, [])
            case "keep_alive":
                comment = b": keep-alive\n\n" if is_streaming else b"\n"
                client.send_chunked(content_type, repeat(comment), say.delay or 0.05)
            case "insufficient_system_resource":
                completion = self._complete(exchange, say, prompt, number)
                completion.finish_reason = fault.kind
                _send_completion(client, exchange, completion, say.delay)
            case _:
                partial = Completion(
                    number, model_of(exchange.body), message_of(say, exchange.body, number), "", {}
                )
                client.send_chunked(
                    content_type, _truncated_response(partial, fault, is_streaming), say.delay
                )
        return None


def _parse(data: bytes) -> Json:
    try:
        return msgspec.json.decode(data, type=Json)
    except (ValueError, RecursionError) as error:
        raise encoder.InvalidRequest(f"Failed to parse the request body as JSON: {error}") from None


def _send_error(
    client: RequestHandler,
    exchange: Exchange,
    status: int,
    kind: str,
    message: str,
    retry_after: float | None = None,
) -> None:
    exchange.status, exchange.error = status, message
    client.send_json(status, error_body(kind, message), retry_after)


def _send_completion(
    client: RequestHandler, exchange: Exchange, completion: Completion, delay: float
) -> None:
    exchange.reply = completion.message

    def pieces() -> Iterator[bytes]:
        *chunks, last = map(event, completion.chunks())
        yield from chunks if delay else [b"".join(chunks)]
        # Recorded first, so that a client that has read the end always finds it recorded.
        exchange.usage, exchange.whole = completion.usage, True
        yield last + _DONE

    if exchange.body.get("stream"):
        client.send_chunked(EVENT_STREAM, pieces(), delay)
    else:
        exchange.usage, exchange.whole = completion.usage, True
        client.send_json(200, completion.response())


def _truncated_response(completion: Completion, fault: Fault, is_streaming: object) -> list[bytes]:
    sends_error = fault.kind == "error_in_200"
    if not is_streaming:
        text = json.dumps(_QUEUE_TIMEOUT if sends_error else completion.response()).encode()
        return [text if sends_error else text[: len(text) // 2]]
    chunks = completion.chunks()[:-1] if fault.say or not sends_error else []
    sent = chunks[: len(chunks) // 2 + 1 if fault.after is None else fault.after]
    return [event(chunk) for chunk in ([*sent, _QUEUE_TIMEOUT] if sends_error else sent)]
