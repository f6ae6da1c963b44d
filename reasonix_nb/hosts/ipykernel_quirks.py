"""Every use of ipykernel's private names, so that a change there is fixed in one place."""

import json
import queue
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

Message = dict[str, Any]


def request(kernel: Any) -> Message:
    """The shell message being handled."""
    return dict(kernel.get_parent("shell") or {})


def allows_input(kernel: Any) -> bool:
    return bool(request(kernel).get("content", {}).get("allow_stdin"))


@contextmanager
def outputs_to(
    kernel: Any,
    header: Message | None,
    collect: Callable[[str, Message], None],
    *,
    allow_input: bool,
) -> Iterator[None]:
    """Publish under another request's header, or the current one, and copy what is published."""
    _flush()
    parent, send, allowed = kernel.get_parent("shell"), kernel.session.send, kernel._allow_stdin
    ident = kernel._parent_ident["shell"]
    borrowed = {"header": header, "content": {}, "metadata": {}} if header else parent

    def tee(stream: Any, what: Any, content: Any = None, parent: Any = None, **rest: Any) -> Any:
        if isinstance(what, dict):
            kind, body, above = what["header"]["msg_type"], what["content"], what["parent_header"]
        else:
            kind, body, above = what, content, (parent or {}).get("header", parent or {})
        if above.get("msg_id") == borrowed["header"]["msg_id"] and isinstance(body, dict):
            collect(kind, body)
        return send(stream, what, content, parent, **rest)

    try:
        kernel.session.send = _with_positional_ident(tee)
        kernel._allow_stdin = allowed and allow_input
        kernel.set_parent(ident, borrowed, "shell")
        yield
    finally:
        _flush()
        kernel.set_parent(ident, parent, "shell")
        kernel.session.send, kernel._allow_stdin = send, allowed


def _with_positional_ident(send: Callable[..., Any]) -> Callable[..., Any]:
    names = ("ident", "buffers", "track", "header", "metadata")
    return lambda *given, **named: send(*given[:4], **dict(zip(names, given[4:])), **named)  # noqa: B905


def _flush() -> None:
    sys.stdout.flush()
    sys.stderr.flush()


def before_each_execution(kernel: Any, change: Callable[[Message], None]) -> None:
    handle = kernel.shell_handlers["execute_request"]

    def changed(stream: Any, ident: Any, message: Message) -> Any:
        change(message)
        return handle(stream, ident, message)

    kernel.shell_handlers["execute_request"] = changed


class Tap:
    """Takes our own comms' messages off the shell stream, where they would wait for the cell."""

    def __init__(self, kernel: Any) -> None:
        self.comm_ids: set[str] = set()
        self._kernel = kernel
        self._inbox: queue.SimpleQueue[Message] = queue.SimpleQueue()
        # ipykernel 7 reads the stream on a thread of its own; on 6 a wait has to read it.
        self._threaded = getattr(kernel, "shell_channel_thread", None) is not None
        stream = kernel.shell_stream
        self._onward = stream._recv_callback
        if not self._threaded:
            stream.on_recv(self._receive, copy=False)
            return
        done = threading.Event()
        stream.io_loop.add_callback(stream.on_recv, self._receive, copy=False)
        stream.io_loop.add_callback(done.set)
        done.wait(5)

    @staticmethod
    def fits(kernel: Any) -> bool:
        stream = getattr(kernel, "shell_stream", None)
        return callable(getattr(stream, "_recv_callback", None)) and hasattr(
            kernel, "_publish_status"
        )

    def next(self, timeout: float) -> Message | None:
        if not self._threaded and self._inbox.empty():
            import zmq

            if self._kernel.shell_stream.socket.poll(timeout * 1000):
                self._kernel.shell_stream.flush(zmq.POLLIN)
            timeout = 0
        try:
            return self._inbox.get(timeout=timeout)
        except queue.Empty:
            return None

    def deliver(self, message: Message) -> None:
        """Hand a widget's message to it, on the calling thread."""
        comm = self._kernel.comm_manager.comms.get(message["content"]["comm_id"])
        # Not handle_msg, which would fire the hooks that end a cell.
        if callback := getattr(comm, "_msg_callback", None):
            callback(message)
        if message["content"]["data"].get("method") == "update":
            # A text box sends its next keystroke only after the last one was acknowledged.
            self._kernel._publish_status("idle", "shell", message)
            self._kernel._publish_status("busy", "shell", request(self._kernel))

    def _receive(self, frames: Any) -> Any:
        session = self._kernel.session
        try:
            _, parts = session.feed_identities(frames, copy=False)
            # Without the content, the signature is checked but not used up.
            message = session.deserialize(parts, content=False, copy=False)
            if message["header"]["msg_type"] == "comm_msg":
                message["content"] = session.unpack(message["content"])
                if message["content"]["comm_id"] in self.comm_ids:
                    return self._inbox.put(message)
        except (ValueError, LookupError, TypeError):
            pass  # The kernel reports a malformed message itself.
        return self._onward(frames)


def next_on_stdin(kernel: Any, timeout: float) -> Any:
    """The fallback for replies where the tap does not fit."""
    if not kernel.stdin_socket.poll(timeout * 1000):
        return None
    _, message = kernel.session.recv(kernel.stdin_socket)
    return json.loads(message["content"]["value"]) if message else None
