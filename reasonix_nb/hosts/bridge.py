"""Calls into the JupyterLab extension, and waits for it, while the kernel is busy."""

import itertools
import json
import time
from collections.abc import Callable, Iterable
from typing import Any

from reasonix_nb.errors import Conflict, ReasonixError
from reasonix_nb.hosts import ipykernel_quirks as quirks
from reasonix_nb.hosts.ipykernel_quirks import Message, Tap

PROTOCOL = 2
_SILENCE = 2
"""Seconds without an answer before asking whether the page was reloaded."""
_TIMEOUT = 60
_PING_INTERVAL = 0.5


def stamp(kernel: Any) -> Message:
    """What the extension wrote on the current request. So finding it takes no probe."""
    found = quirks.request(kernel).get("metadata", {}).get("reasonix_nb")
    return found if isinstance(found, dict) else {}


class Channel:
    """One for each kernel, shared by its notebooks."""

    def __init__(self, kernel: Any) -> None:
        import comm

        self.kernel = kernel
        self.tap = Tap(kernel) if Tap.fits(kernel) else None
        self._comm = comm.create_comm(target_name="reasonix-nb")
        self._numbers = itertools.count()
        self._parts: dict[int, list[str]] = {}
        self._replies: dict[int, Message] = {}
        if self.tap:
            self.tap.comm_ids.add(self._comm.comm_id)

    def post(self, page: str, op: str, args: Message, *, reply: bool) -> int:
        number = next(self._numbers)
        via = ("shell" if self.tap else "stdin") if reply else ""
        if reply:
            self._parts[number] = []
        # As JSON text, which keeps a lone surrogate that the kernel's own encoder would refuse.
        call = {"n": number, "page": page, "op": op, "args": json.dumps(args), "via": via}
        self._comm.send({"reasonix_nb": call})
        return number

    def take(self, number: int) -> Message | None:
        return self._replies.pop(number, None)

    def pump(self, timeout: float = 0) -> None:
        """Take in replies, and hand clicks to their widgets."""
        if not self.tap:
            self._store_reply(quirks.next_on_stdin(self.kernel, timeout))
            return
        while message := self.tap.next(timeout):
            if message["content"]["comm_id"] == self._comm.comm_id:
                self._store_reply(message["content"]["data"])
            else:
                self.tap.deliver(message)
            timeout = 0

    def _store_reply(self, data: Message | None) -> None:
        if data and data.get("n") in self._parts:
            self._parts[data["n"]].append(data["part"])
            if data["last"]:
                self._replies[data["n"]] = json.loads("".join(self._parts.pop(data["n"])))


class Bridge:
    """To the one page that made the current request: two tabs would both answer a broadcast."""

    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.stamp: Message = {}
        self._since = 0.0

    def address(self, stamp: Message) -> None:
        self.stamp, self._since = dict(stamp), time.monotonic()

    @property
    def page(self) -> str:
        return str(self.stamp["page"])

    def tell(self, op: str, **args: Any) -> None:
        self.channel.post(self.page, op, args, reply=False)

    def call(self, op: str, **args: Any) -> Any:
        page = self.page
        number = self.channel.post(page, op, args, reply=True)
        started = time.monotonic()
        while not (reply := self._await(number, _SILENCE)):
            if self._find_reloaded_page():
                return self.call(op, **args)
            if time.monotonic() - started > _TIMEOUT:
                raise ReasonixError("The notebook's page does not answer. Open it and ask again.")
        if reply.get("conflict"):
            raise Conflict("The notebook changed at that moment, so nothing was applied.")
        if "error" in reply:
            raise ReasonixError(f"JupyterLab could not do that: {reply['error']}")
        return reply.get("result")

    def wait(self, done: Callable[[], bool], poll: Callable[[], object]) -> bool:
        """Serve widgets until `done`. False if the page that showed them was reloaded.

        `poll` is called now and then while the page answers.
        """
        page, next_ping = self.page, time.monotonic() + _PING_INTERVAL
        while not done() and self.page == page:
            self.channel.pump(0.05)
            if time.monotonic() > next_ping:
                if self._await(self.channel.post(page, "ping", {}, reply=True), _SILENCE):
                    poll()
                else:
                    self._find_reloaded_page()
                next_ping = time.monotonic() + _PING_INTERVAL
        return done()

    def serve(self, comm_ids: Iterable[str], on: bool) -> None:
        """Let these widgets hear clicks while the kernel is busy, or stop."""
        if tap := self.channel.tap:
            (tap.comm_ids.update if on else tap.comm_ids.difference_update)(comm_ids)

    def _await(self, number: int, seconds: float) -> Message | None:
        end = time.monotonic() + seconds
        while not (reply := self.channel.take(number)) and time.monotonic() < end:
            self.channel.pump(0.05)
        return reply

    def _find_reloaded_page(self) -> bool:
        # Only a page younger than this request: an older one is another tab, with its own text.
        args = {"path": self.stamp["path"], "within": time.monotonic() - self._since}
        reply = self._await(self.channel.post("", "hello", args, reply=True), 0.5)
        if reply and "result" in reply and reply["result"]["page"] != self.page:
            self.stamp.update(reply["result"])
            return True
        return False
