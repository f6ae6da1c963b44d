"""The requests that the extension makes for a click: on a static output, or in the panel."""

from contextlib import nullcontext

from reasonix_nb.errors import ReasonixError
from reasonix_nb.gate import Nobody
from reasonix_nb.hosts import ipykernel_quirks as quirks
from reasonix_nb.jupyter.registry import AgentRegistry

FLAGS = ("--clicked", "--queued ")
_ANSWER = "application/vnd.reasonix-nb.click+json"


def answer(seat: AgentRegistry, line: str) -> None:
    agent = seat.agent()
    if line.startswith("--queued"):
        if panel := seat.panels.get(agent):
            panel.carry_out(line.split()[-1])
        return
    request = quirks.request(seat.shell.kernel) if hasattr(seat.shell, "kernel") else {}
    click = request.get("metadata", {}).get("reasonix_click", {})
    reply: dict[str, object]
    try:
        with seat.staged(lambda: nullcontext((lambda _: None, Nobody()))):
            output = seat.clicks.take(str(click.get("button")), str(click.get("text")))
        reply = {"bundle": output.bundle()}
    except (ReasonixError, KeyboardInterrupt) as error:
        reply = {"refused": str(error) or "Stopped."}
    seat.shell.display_pub.publish({_ANSWER: reply}, {})
