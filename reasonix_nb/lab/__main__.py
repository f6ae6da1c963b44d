"""A practice server whose replies are typed at the terminal, one by one."""

import re
import sys
import threading

import click

from reasonix_nb.cache_model.segments import text_of
from reasonix_nb.errors import ReasonixError
from reasonix_nb.lab.server.practice import PracticeServer
from reasonix_nb.lab.server.script import NEEDS_A_KEY, Say, call
from reasonix_nb.llm.messages import Json

_CALL = re.compile(r"^!([\w-]+) *(.*)\n?", re.MULTILINE)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_terminal_lock = threading.Lock()


def typed_reply(body: Json) -> Say:
    with _terminal_lock:
        messages = body["messages"]
        answered = [n for n, message in enumerate(messages, 1) if message["role"] == "assistant"]
        for message in messages[max(answered, default=0) :]:
            click.echo(_CONTROL.sub("\ufffd", f"\n[{message['role']}]\n{text_of(message)}"))
        click.echo('\nYour reply. A line such as !read {"what": "c1"} is a call; a lone . ends it.')
        lines = []
        for line in sys.stdin:
            if line.strip() == ".":
                break
            lines.append(line)
    text = "".join(lines)
    calls = (call(name, raw=arguments or "{}") for name, arguments in _CALL.findall(text))
    return Say(_CALL.sub("", text).strip(), *calls) if lines else NEEDS_A_KEY


@click.command(help=__doc__)
@click.option("--port", default=0, help="Any free one, unless given.")
def main(port: int) -> None:
    try:
        server = PracticeServer(otherwise=typed_reply, port=port)
    except ReasonixError as error:
        raise click.ClickException(str(error)) from None
    with server:
        click.echo(f"REASONIX_BASE_URL={server.url} REASONIX_TIMEOUT=3600")
        click.echo("Start the agent with those variables. Ctrl-C stops this server.")
        threading.Event().wait()


if __name__ == "__main__":
    main()
