"""The HTTP client: streams a chat completion, and retries after transient failures."""

import random
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from urllib.parse import urlsplit

import httpx
import msgspec

from reasonix_nb.events import Listener, Progress, Retracted
from reasonix_nb.interrupts import uninterrupted
from reasonix_nb.llm.endpoint import Endpoint
from reasonix_nb.llm.failures import RetryableError, ServiceError, from_response
from reasonix_nb.llm.messages import Attempt, Json, Reply
from reasonix_nb.llm.stream import StreamAccumulator

_RETRYABLE_FINISH_REASONS = ("insufficient_system_resource", "aborted")
_MAX_WAIT_SECONDS = 60


class Client:
    """A chat-completions client for one endpoint."""

    def __init__(self, endpoint: Endpoint, timeout: float, retries: int) -> None:
        endpoint.require_key()
        self.endpoint = endpoint
        self._timeout = timeout
        self._retries = retries
        self._http = httpx.Client(
            headers={"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {},
            timeout=httpx.Timeout(timeout, connect=min(timeout, 15)),
            # A person takes longer than the default 5 s to write the next prompt.
            limits=httpx.Limits(keepalive_expiry=120),
            # A proxy cannot reach a server on this machine.
            trust_env=urlsplit(endpoint.url).hostname not in ("127.0.0.1", "localhost", "::1"),
        )

    def close(self) -> None:
        self._http.close()

    def complete(self, body: Json, emit: Listener, bill: Callable[[Attempt], None]) -> Reply:
        """`bill` is called for every attempt that may have been charged, even one that failed."""
        content = msgspec.json.encode(body)
        attempts = 0
        while True:
            try:
                return self._attempt(content, emit, bill)
            except RetryableError as failure:
                if (attempts := attempts + 1) > self._retries:
                    count = "once" if attempts == 1 else f"{attempts} times"
                    raise ServiceError(f"{failure}. Tried {count}; ask again later.") from None
                # Not the shared generator: the user may have seeded it.
                wait = 0.25 * 2**attempts * random.SystemRandom().uniform(0.75, 1)
                wait = min(max(wait, failure.retry_after), _MAX_WAIT_SECONDS)
                emit(Retracted(f"{failure}. Trying again in {wait:.1f} s."))
                time.sleep(wait)

    def get(self, path: str) -> Json:
        try:
            response = self._http.get(self.endpoint.url + path)
            if response.status_code != 200:
                raise from_response(response.status_code, response.content)
            return msgspec.json.decode(response.content, type=Json)
        except (httpx.HTTPError, msgspec.DecodeError) as error:
            raise ServiceError(f"{self._connection_problem(error)}.") from None

    def _attempt(self, content: bytes, emit: Listener, bill: Callable[[Attempt], None]) -> Reply:
        accumulator, at, started = StreamAccumulator(emit), time.time(), time.monotonic()
        url, headers = f"{self.endpoint.url}/chat/completions", {"Content-Type": "application/json"}
        reply, notice, needs_billing = None, "", True

        def bill_once() -> None:
            nonlocal needs_billing
            with uninterrupted():
                if needs_billing:
                    needs_billing, seconds = False, time.monotonic() - started
                    bill(Attempt(at, seconds, accumulator.usage, reply is not None, notice))

        def trace(step: str, _: object) -> None:
            if step.endswith("send_request_body.complete"):
                emit(Progress(f"Asking {self.endpoint.model}"))

        request: Json = {"content": content, "headers": headers, "extensions": {"trace": trace}}
        with ExitStack() as cleanup:
            # Also called in `finally`, since an interrupt can arrive just as that call begins.
            cleanup.callback(bill_once)
            try:
                with self._http.stream("POST", url, **request) as response:
                    if response.status_code != 200:
                        needs_billing, retry_after = False, response.headers.get("retry-after", "")
                        raise from_response(response.status_code, response.read(), retry_after)
                    notice = response.headers.get("x-notice", "")[:200]
                    self._read(response, accumulator, emit)
                if accumulator.finish_reason in _RETRYABLE_FINISH_REASONS:
                    raise RetryableError(
                        f"The service stopped its reply early ({accumulator.finish_reason})"
                    )
                reply = accumulator.reply()
                return reply
            except httpx.HTTPError as error:
                needs_billing &= not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
                raise RetryableError(self._connection_problem(error)) from None
            finally:
                bill_once()

    def _read(
        self, response: httpx.Response, accumulator: StreamAccumulator, emit: Listener
    ) -> None:
        deadline = time.monotonic() + self._timeout
        body_lines: list[bytes] = []
        done = False
        for line in _lines(response):
            if line.startswith(b"data:"):
                if done := line[5:].strip() == b"[DONE]":
                    continue
                accumulator.add(line[5:])
                if accumulator.finish_reason == "echo":
                    return
                deadline = time.monotonic() + self._timeout
            elif line.startswith(b":"):
                emit(Progress("Waiting in the service's queue"))
            elif line and not line.startswith((b"event:", b"id:", b"retry:")):
                body_lines.append(line)
            # Keep-alives reset the socket's timeout, so they need a separate deadline.
            if time.monotonic() > deadline:
                raise httpx.ReadTimeout("")
        if body_lines and not done:
            accumulator.add(b"\n".join(body_lines))
        if not ((done or body_lines) and accumulator.finish_reason):
            raise RetryableError("The reply ended before it was complete")

    def _connection_problem(self, error: Exception) -> str:
        host = urlsplit(self.endpoint.url).netloc.rpartition("@")[2]
        if isinstance(error, httpx.ReadTimeout):
            return f"{host} sent no reply for {self._timeout:g} s (the `timeout` setting)"
        return f"The connection to {host} failed ({error}); check the network and `base_url`"


def _lines(response: httpx.Response) -> Iterator[bytes]:
    """httpx's own `iter_lines` also splits at U+2028, which JSON strings may hold."""
    rest = b""
    for data in response.iter_bytes():
        *lines, rest = (rest + data).split(b"\n")
        yield from (line.strip() for line in lines)
    yield rest.strip()
