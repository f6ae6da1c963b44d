"""A built-in capability is a typed function, whose signature validates and documents its input."""

import inspect
from collections.abc import Callable
from importlib import import_module
from typing import get_type_hints

import msgspec

from reasonix_nb.errors import ReasonixError
from reasonix_nb.llm.messages import Json
from reasonix_nb.tools.capabilities.functions import format_parameter
from reasonix_nb.tools.capabilities.registry import BUILT_IN
from reasonix_nb.tools.context import Result, ToolContext


class BuiltIn:
    """A built-in capability, imported by name."""

    def __init__(self, name: str) -> None:
        module = import_module(f"{__package__}.{BUILT_IN[name]}")
        self._function: Callable[..., Result | str] = getattr(module, name)
        _, *parameters = inspect.signature(self._function).parameters.values()
        self._parameters = {each.name: each for each in parameters}

    def describe(self) -> str:
        hints = get_type_hints(self._function)
        shown = (
            format_parameter(p.replace(annotation=hints[p.name])) for p in self._parameters.values()
        )
        return f"{self._function.__name__}({', '.join(shown)}) {self._function.__doc__}"

    def call(self, context: ToolContext, arguments: Json) -> Result:
        result = self._function(context, **self._validate(arguments))
        return Result(result) if isinstance(result, str) else result

    def _validate(self, arguments: Json) -> Json:
        given = {key: value for key, value in arguments.items() if value is not None}
        unknown = [key for key in given if key not in self._parameters]
        missing = [
            k for k, p in self._parameters.items() if p.default is p.empty and k not in given
        ]
        if len(unknown) == len(missing) == 1:
            # The model was told only the capability's name, and `file` for `path` is clear enough.
            given[missing[0]] = given.pop(unknown[0])
        elif unknown or missing:
            problem = f"There is no argument `{unknown[0]}`" if unknown else f"Give `{missing[0]}`"
            raise ReasonixError(f"{problem}. {self.describe()}")
        for key, value in given.items():
            try:
                given[key] = msgspec.convert(value, self._parameters[key].annotation, strict=False)
            except msgspec.ValidationError as error:
                raise ReasonixError(f"`{key}`: {error}. {self.describe()}") from None
        return given
