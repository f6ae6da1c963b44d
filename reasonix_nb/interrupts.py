"""Keeps Stop from landing between two steps that belong together."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold an interrupt back until the block ends. The block must be short."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    if not on_main_thread or not callable(handler := signal.getsignal(signal.SIGINT)):
        yield
        return
    held: list[int] = []
    signal.signal(signal.SIGINT, lambda number, _: held.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if held:
            handler(signal.SIGINT, None)
