"""Declares the six tools, and carries out the calls of one reply."""

import inspect
import json
import re
from collections.abc import Callable, Iterator, Sequence

from msgspec import structs

from reasonix_nb.editing.draft import DraftConflict
from reasonix_nb.errors import ReasonixError
from reasonix_nb.events import Repaired, ToolFinished, ToolStarted
from reasonix_nb.gate import Refused
from reasonix_nb.llm.messages import Json, ToolCall
from reasonix_nb.llm.repair.storm import Storm
from reasonix_nb.llm.repair.truncation import is_cut_off, parse_arguments
from reasonix_nb.tools.context import Result, ToolContext
from reasonix_nb.tools.edit import edit
from reasonix_nb.tools.read import read, source
from reasonix_nb.tools.review import draft_news
from reasonix_nb.tools.run import python, run, verify
from reasonix_nb.tools.use import use
from reasonix_nb.tools.view import View

_TOOLS: dict[str, Callable[..., Result]] = {
    tool.__name__: tool for tool in (read, edit, run, verify, python, use)
}
_HANDLE = re.compile(r"\bc\d+\b")
_FILE_EDIT = re.compile(r'"name":\s*"(?:edit|write)_file"')
_PARAMETERS = {
    name: list(inspect.signature(tool).parameters.values())[1:] for name, tool in _TOOLS.items()
}
REQUIRED = {
    name: [each.name for each in parameters if each.default is each.empty]
    for name, parameters in _PARAMETERS.items()
}


def schemas() -> tuple[Json, ...]:
    return tuple({"type": "function", "function": _schema(name)} for name in _TOOLS)


def _schema(name: str) -> Json:
    properties = {
        each.name: {"type": "string" if each.annotation is str else "object"}
        for each in _PARAMETERS[name]
    }
    parameters = {"type": "object", "properties": properties}
    required = {"required": REQUIRED[name]} if REQUIRED[name] else {}
    return {"name": name, "description": _TOOLS[name].__doc__, "parameters": parameters | required}


class Stuck(Exception):
    """The model kept repeating a call. Its text is that call's result."""


class Toolbox:
    """Carries out one turn's tool calls."""

    def __init__(self, context: ToolContext) -> None:
        self._context = context
        self._storm = Storm()
        self._last_results: dict[tuple[str, str], str] = {}
        self.failures = 0

    def run(self, calls: Sequence[ToolCall], finish_reason: str) -> Iterator[tuple[str, Result]]:
        """Each call's id and result, before the next call begins. Only the last has an `answer`.

        `Refused` and `Stuck` end the turn, and are raised once every call has a result.
        """
        context = self._context
        context.last_inserted, context.received = {}, View(dict(context.view.known))
        skipped, all_ok = "", True
        for place, call in enumerate(calls):
            if skipped and call.name != "read":
                yield call.id, Result(skipped, ok=False)
                continue
            try:
                result = self._watch_for_storm(call, self._call(call, finish_reason))
            except (Refused, Stuck) as ending:
                context.emit(ToolFinished(False, str(ending)))
                yield call.id, Result(str(ending), ok=False)
                yield from ((c.id, Result(_skipped(call), ok=False)) for c in calls[place + 1 :])
                raise
            context.emit(ToolFinished(result.ok, result.text))
            all_ok = all_ok and result.ok
            self.failures += not result.ok
            if _is_edit(call) and not result.ok:
                skipped = _skipped(call)
            is_final = all_ok and call is calls[-1]
            yield call.id, result if is_final else structs.replace(result, answer="")

    def _call(self, call: ToolCall, finish_reason: str) -> Result:
        context = self._context
        context.view.has_abridged = False
        try:
            arguments = self._arguments(call, finish_reason)
        except ReasonixError as error:
            context.emit(ToolStarted(call.name or "unnamed tool", ""))
            return Result(str(error), ok=False)
        context.emit(
            ToolStarted(call.name, _summary(context, arguments), arguments.get("code", ""))
        )
        try:
            result = _TOOLS[call.name](context, **arguments)
        except Refused as refusal:
            if not (note := refusal.decision.note):
                raise
            return Result(
                f"The user did not allow this; any edits stay in the draft: {note}", False
            )
        except DraftConflict as conflict:
            return Result(_conflict_text(context, conflict), ok=False)
        except ReasonixError as error:
            result = Result(context.bounded(str(error), 2 * context.room), ok=False)
        stored = context.workspace.conversation.draft
        if stored and stored.left_out and (news := draft_news(context)):
            return Result(f"{result.text}\n{news}", result.ok, images=result.images)
        return result

    def _arguments(self, call: ToolCall, finish_reason: str) -> Json:
        if is_cut_off(call, finish_reason):
            self._context.emit(Repaired("truncation", "A call was cut off, so it was not run."))
            raise ReasonixError("This call was cut off and did nothing. Send it again, in parts.")
        if call.name not in _TOOLS:
            raise ReasonixError(f"There is no tool `{call.name}`. Tools: {', '.join(_TOOLS)}.")
        given = {key: value for key, value in parse_arguments(call).items() if value is not None}
        kinds = {each.name: each.annotation for each in _PARAMETERS[call.name]}
        if given.keys() - kinds.keys() or set(REQUIRED[call.name]) - given.keys():
            required = ", ".join(REQUIRED[call.name]) or "nothing"
            raise ReasonixError(f"{call.name} takes ({', '.join(kinds)}) and requires {required}.")
        for key, value in given.items():
            if kinds[key] is not str and isinstance(value, str):
                given[key] = parse_arguments(ToolCall(call.id, call.name, value))
            elif not isinstance(value, str if kinds[key] is str else dict):
                kind = "a string" if kinds[key] is str else "an object"
                raise ReasonixError(f"`{key}` must be {kind}.")
        return given

    def _watch_for_storm(self, call: ToolCall, result: Result) -> Result:
        # What the model has already seen is not sent again, but it is still the same result.
        signature, view = (call.name, call.arguments), self._context.view
        if view.told or not view.has_abridged:
            self._last_results[signature] = result.text
        match self._storm.observe(call, self._last_results.get(signature, result.text)):
            case "warn":
                self._context.emit(
                    Repaired("storm", "The model is repeating a call, and was told.")
                )
                warning = "You have made this call before, with this result. Do something else."
                return Result(f"{result.text}\n{warning}", result.ok)
            case "stop":
                self._context.emit(Repaired("storm", "The model kept repeating a call."))
                raise Stuck(result.text)
        return result


def _skipped(failed: ToolCall) -> str:
    return f"Skipped, because the {failed.name} before it did not go through."


def _is_edit(call: ToolCall) -> bool:
    return call.name == "edit" or (call.name == "use" and bool(_FILE_EDIT.search(call.arguments)))


def _conflict_text(context: ToolContext, conflict: DraftConflict) -> str:
    cells = context.workspace.cells()
    context.draft.drop_conflicts(cells)
    shown = [source(context, cell) for cell in cells if cell.id in conflict.keys]
    problem = (
        f"Nothing was applied: the user changed or deleted {' '.join(conflict.keys)}. "
        "Your edit there is dropped, and the rest is still in the draft."
    )
    return "\n".join([problem, *shown])


def _summary(context: ToolContext, arguments: Json) -> str:
    if "patch" in arguments:
        headers = [line[3:] for line in arguments["patch"].split("\n") if line.startswith("@@ ")]
        text = ", ".join(header.removeprefix("edit ") for header in headers)
    else:
        shown = (value for key, value in arguments.items() if key != "code")
        text = " ".join(
            v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for v in shown
        )
    # People know cells by position.
    places = {handle: n for n, handle in enumerate(context.workspace.conversation.order, 1)}
    named = _HANDLE.sub(lambda h: f"cell {places[h[0]]}" if h[0] in places else h[0], text[:400])
    return context.redactor.mask(named.replace("-cell ", "–"))[:160]
