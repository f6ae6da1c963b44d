"""Async work on a thread of its own, since the kernel's loop is busy with the turn."""

from collections.abc import Awaitable
from typing import TypeVar

import anyio
from anyio.from_thread import start_blocking_portal

T = TypeVar("T")


def finished(work: Awaitable[T], seconds: float | None = None) -> T:
    """Raises TimeoutError after `seconds`. Stop cancels the work."""

    async def run() -> T:
        with anyio.fail_after(seconds):
            return await work

    with start_blocking_portal() as portal:
        return portal.call(run)
