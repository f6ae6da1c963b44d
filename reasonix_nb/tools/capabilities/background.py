"""Runs async work on a separate thread, since the kernel's event loop is busy with the turn."""

from collections.abc import Awaitable
from typing import TypeVar

import anyio
from anyio.from_thread import start_blocking_portal

T = TypeVar("T")


def run_blocking(work: Awaitable[T], seconds: float | None = None) -> T:
    """Block until `work` is done. Raises TimeoutError after `seconds`; an interrupt cancels it."""

    async def run() -> T:
        with anyio.fail_after(seconds):
            return await work

    with start_blocking_portal() as portal:
        return portal.call(run)
