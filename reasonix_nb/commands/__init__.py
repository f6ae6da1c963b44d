"""What `%reasonix` and `%%reasonix` do: parse, call, show."""

from typing import Any

from reasonix_nb.commands import handlers
from reasonix_nb.commands.call import Call
from reasonix_nb.commands.parser import parse
from reasonix_nb.commands.table import COMMANDS
from reasonix_nb.errors import NothingToDo, ReasonixError
from reasonix_nb.jupyter import actions
from reasonix_nb.jupyter.registry import registry_of
from reasonix_nb.llm.failures import NoKey


def run(shell: Any, line: str, cell: str | None) -> Any:
    if line == actions.FLAG:
        return registry_of(shell).answer_action()
    request = parse(line, cell)
    call = Call(registry_of(shell), request)
    handler = COMMANDS[request.command].handler if request.command else handlers.ask
    try:
        result = handler(call, *request.arguments)
    except (NoKey, NothingToDo) as missing:
        # Not an error, so that Run All goes on for a reader who has no key.
        result = str(missing)
    except KeyboardInterrupt:
        # Still an error, so that Stop also ends a Run All.
        raise ReasonixError("Stopped.") from None
    if isinstance(result, str):
        return call.say(result)
    if result is not None and (problem := call.agent.conversation.problem):
        call.say(problem)
    return result
