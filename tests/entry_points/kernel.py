"""A real kernel, driven by a client that sends what a given front end sends."""

import os
import re
from dataclasses import dataclass, field

from jupyter_client.manager import start_new_kernel

from reasonix_nb.notebook.outputs import Collector


@dataclass
class Outcome:
    outputs: tuple
    reply: dict
    questions: list = field(default_factory=list)

    @property
    def ok(self):
        return self.reply["status"] == "ok"

    @property
    def text(self):
        return re.sub(r"\x1b\[[\d;]*m", "", "\n".join(map(self._text, self.outputs)))

    @property
    def html(self):
        return "".join(out.get("data", {}).get("text/html", "") for out in self.outputs)

    @staticmethod
    def _text(out):
        return out.get("text") or out.get("data", {}).get("text/plain") or out.get("evalue", "")


class Kernel:
    def __init__(self, folder, *, notebook=None, load=True):
        environment = os.environ | {"IPYTHONDIR": str(folder / ".ipython")}
        environment.pop("JPY_SESSION_NAME", None)
        environment |= {"JPY_SESSION_NAME": str(notebook)} if notebook else {}
        self.manager, self.client = start_new_kernel(cwd=str(folder), env=environment)
        if load:
            assert self.run("%load_ext reasonix_nb").ok

    def send(self, code, cell=None, *, stdin=False, metadata=None):
        content = {"code": code, "silent": False, "store_history": True, "allow_stdin": stdin}
        metadata = (metadata or {}) | ({"cellId": cell} if cell else {})
        message = self.client.session.msg("execute_request", content, metadata=metadata)
        self.client.shell_channel.send(message)
        return message["header"]["msg_id"]

    def run(self, code, cell=None, *, answers=None, metadata=None):
        """With `answers`, the front end allows input and types those."""
        return self.finish(
            self.send(code, cell, stdin=answers is not None, metadata=metadata), answers
        )

    def finish(self, request, answers=None):
        collector, questions = Collector(), []
        for answer in answers or ():
            questions.append(self.client.get_stdin_msg(timeout=90)["content"])
            self.client.input(answer)
        while True:
            message = self.client.get_iopub_msg(timeout=90)
            if message["parent_header"].get("msg_id") == request:
                if message["content"].get("execution_state") == "idle":
                    return Outcome(collector.outputs, self._reply(request), questions)
                collector.add(message["msg_type"], message["content"])

    def _reply(self, request):
        while (message := self.client.get_shell_msg(timeout=90))["parent_header"][
            "msg_id"
        ] != request:
            pass
        return message["content"]

    def close(self):
        self.client.stop_channels()
        self.manager.shutdown_kernel(now=True)
