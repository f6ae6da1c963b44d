"""Checks the model's arguments against a user's function, and calls it."""

import inspect
import io
import json
from contextlib import redirect_stdout
from typing import Any

import pydantic

from reasonix_nb.errors import ReasonixError
from reasonix_nb.events import Code
from reasonix_nb.gate import Approval
from reasonix_nb.llm.messages import Json
from reasonix_nb.tools.capabilities import schemas
from reasonix_nb.tools.capabilities.background import run_blocking
from reasonix_nb.tools.capabilities.functions import RegisteredFunction
from reasonix_nb.tools.context import Result, ToolContext


class Function:
    """A capability that calls a function registered with `@rx.tool`."""

    def __init__(self, name: str, registered: RegisteredFunction) -> None:
        self._name, self._registered = name, registered
        self._namespace = getattr(inspect.unwrap(registered.function), "__globals__", {})
        try:
            signature = inspect.signature(registered.function, eval_str=True)
        except Exception as error:
            raise ReasonixError(f"The types of `{name}` cannot be read: {error!r}") from None
        self._parameters = [
            each
            for each in signature.parameters.values()
            if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        ]
        self._passed_by_variable = [
            each.name for each in self._parameters if not _has_json_schema(each)
        ]
        # Fields use aliases, since a parameter may be called `schema` or `_x` and a field may not.
        fields: Json = {f"p{n}": self._field(each) for n, each in enumerate(self._parameters)}
        config = pydantic.ConfigDict(extra="forbid")
        self._model = pydantic.create_model(name, __config__=config, **fields)
        self._schema: Json = self._model.model_json_schema()

    def describe(self) -> str:
        return schemas.describe(self._name, inspect.getdoc(self._registered.function), self._schema)

    def call(self, context: ToolContext, arguments: Json) -> Result:
        arguments = schemas.nest_arguments(context, arguments, self._schema)
        given = self._validate(arguments)
        shown = ", ".join(
            f"{key}={value if key in self._passed_by_variable else repr(value)}"
            for key, value in arguments.items()
        )
        approval = Approval(
            "Call this function?", code=(Code(self._name, f"{self._name}({shown})"),)
        )
        context.gate.check(approval, reads_only=self._registered.reads_only)
        positional_only = [each for each in self._parameters if each.kind is each.POSITIONAL_ONLY]
        positional = [given.pop(each.name, each.default) for each in positional_only]
        printed = io.StringIO()
        try:
            with redirect_stdout(printed):
                value = self._registered.function(*positional, **given)
                value = run_blocking(value) if inspect.isawaitable(value) else value
            text, ok = "" if value is None else str(value), True
        except (Exception, SystemExit) as error:
            text, ok = f"{type(error).__name__}: {error}", False
        return Result((printed.getvalue() + text).strip() or "Done.", ok)

    def _field(self, parameter: inspect.Parameter) -> tuple[Any, Any]:
        options: Json = {"alias": parameter.name}
        if parameter.default is not parameter.empty:
            options["default_factory"] = lambda: None
        if parameter.name in self._passed_by_variable:
            return str, pydantic.Field(description="The name of a variable", **options)
        return _annotation(parameter), pydantic.Field(**options)

    def _validate(self, arguments: Json) -> Json:
        try:
            valid = self._model.model_validate_json(json.dumps(arguments))
        except pydantic.ValidationError as error:
            problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            raise ReasonixError(f"{'; '.join(problems)}.\n{self.describe()}") from None
        given = {
            each.name: getattr(valid, f"p{n}")
            for n, each in enumerate(self._parameters)
            if each.name in arguments
        }
        for key in given.keys() & self._passed_by_variable:
            if given[key] not in self._namespace:
                raise ReasonixError(f"`{key}` names a variable, and there is no `{given[key]}`.")
            given[key] = self._namespace[given[key]]
        return given


def _annotation(parameter: inspect.Parameter) -> Any:
    return Any if parameter.annotation is parameter.empty else parameter.annotation


def _has_json_schema(parameter: inspect.Parameter) -> bool:
    try:
        pydantic.TypeAdapter(_annotation(parameter)).json_schema()
    except pydantic.PydanticUserError:
        return False
    return True
