"""The limits on size and time that every web request keeps to."""

import zlib
from collections.abc import Awaitable
from typing import TypeVar

import httpx

from reasonix_nb.errors import ReasonixError
from reasonix_nb.tools.capabilities.background import finished

T = TypeVar("T")

MAX_BYTES = 2 * 2**20
HEADERS = {"User-Agent": "reasonix-nb", "Accept-Encoding": "gzip"}


def in_time(request: Awaitable[T], host: str, seconds: float) -> T:
    """One deadline for all of it, since a server can drip bytes for ever."""
    try:
        return finished(request, seconds)
    except TimeoutError:
        raise ReasonixError(f"{host} did not finish in {seconds:g} s (`web_timeout`).") from None
    except (httpx.HTTPError, httpx.InvalidURL, OSError, UnicodeError, zlib.error) as error:
        raise ReasonixError(f"Cannot read from {host}: {error or type(error).__name__}") from None


async def body(response: httpx.Response) -> tuple[bytes, bool]:
    """At most MAX_BYTES, however far the body would unpack, and whether that is all of it."""
    encoding = response.headers.get("content-encoding", "identity").lower()
    if encoding not in ("identity", "gzip"):
        raise ReasonixError(f"The server packed its answer as {encoding[:40]}, unasked.")
    data, unpacker = bytearray(), zlib.decompressobj(zlib.MAX_WBITS | 16)
    async for piece in response.aiter_raw():
        data += unpacker.decompress(piece, MAX_BYTES + 1) if encoding == "gzip" else piece
        if len(data) > MAX_BYTES or unpacker.eof:
            break
    return bytes(data[:MAX_BYTES]), len(data) <= MAX_BYTES
