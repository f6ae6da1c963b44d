"""API errors, with messages that say what to do."""

import json
from typing import Any

from reasonix_nb.errors import ReasonixError


class ServiceError(ReasonixError):
    """A request to the model's API failed."""


class NoKey(ServiceError):
    """No API key is configured."""

    def __str__(self) -> str:
        return (
            "There is no API key yet. Create one at https://platform.deepseek.com/api_keys, then "
            "run `%reasonix login` (or `reasonix-nb login`), or set DEEPSEEK_API_KEY."
        )


class RetryableError(ServiceError):
    """A retryable error."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class ContentRejected(ServiceError):
    """The service rejects the request's content, and will until that content is removed."""


def from_response(status: int, body: bytes, retry_after: str = "") -> ServiceError:
    try:
        detail = error_message(json.loads(body))
    except ValueError:
        detail = None
    detail = detail or body.decode(errors="replace").strip()[:300] or "no details"
    lower = detail.lower()
    if status in (401, 403):
        return ServiceError(
            f"The server refused the API key ({detail}). Run `%reasonix login` with a valid key."
        )
    if status == 402:
        return ServiceError(
            f"The account has no balance left ({detail}). Top it up with the provider "
            "(DeepSeek: https://platform.deepseek.com/top_up), then ask again."
        )
    if status in (408, 429) or status >= 500:
        wait = float(retry_after) if retry_after.isdecimal() else 0
        return RetryableError(f"The service is busy or down (HTTP {status}: {detail})", wait)
    if "content exists risk" in lower:
        return ContentRejected(f"The service's content filter refused the request ({detail}).")
    if "context length" in lower or "context size" in lower:
        return ContentRejected(
            f"The request does not fit the model's context window ({detail}). Make the "
            "`context_window` setting match the server, or use `%reasonix compact`."
        )
    if "model" in lower and (status == 404 or "model names" in lower or "not exist" in lower):
        return ServiceError(
            f"Unknown model ({detail}). Choose another with `%reasonix set model NAME`."
        )
    if status == 404 or status < 400:
        return ServiceError(
            f"No chat API answers there (HTTP {status}: {detail}). Check `base_url`."
        )
    return ServiceError(f"The server rejected the request (HTTP {status}: {detail}).")


def error_message(payload: Any) -> str | None:
    error = payload.get("error") if isinstance(payload, dict) else None
    if not error:
        return None
    return str(error.get("message", error) if isinstance(error, dict) else error)[:600]
