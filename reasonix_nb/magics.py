"""Registers %reasonix and %%reasonix, and keeps IPython from rewriting what the user typed."""

import re
from typing import Any

from IPython.core.completer import (
    CompletionContext,
    SimpleCompletion,
    SimpleMatcherResult,
    context_matcher,
)
from IPython.core.magic import no_var_expand

from reasonix_nb.hosts.executions import Executions

_LINE = re.compile(r"(\s*(?:[\w.]+\s*=\s*)?)%reasonix[ \t]+(.*?)\s*")
_CELL = re.compile(r"\s*%%reasonix(?:[ \t]+(.*?))?\s*")
_BEGUN = re.compile(r"\s*(?:[\w.]+\s*=\s*)?(%%?reasonix[ \t].*)")


def register(shell: Any) -> None:
    Executions.of(shell)

    @no_var_expand
    def reasonix(line: str, cell: str | None = None) -> Any:
        """Ask the agent, or give it a command. `%reasonix` alone lists them."""
        from reasonix_nb import commands

        return commands.run(shell, line, cell)

    shell.register_magic_function(reasonix, "line_cell")
    if _as_typed not in shell.input_transformers_cleanup:
        shell.input_transformers_cleanup.insert(0, _as_typed)
        shell.Completer.custom_matchers.append(_complete)


@context_matcher(identifier="reasonix", priority=100)  # type: ignore[untyped-decorator]
def _complete(context: CompletionContext) -> SimpleMatcherResult:
    if not (found := _BEGUN.fullmatch(context.text_until_cursor)):
        return {"completions": []}
    from reasonix_nb.commands.completion import complete

    options = [SimpleCompletion(option, type="keyword") for option in complete(found[1])]
    return {"completions": options, "suppress": bool(options)}


def _as_typed(lines: list[str]) -> list[str]:
    """IPython would turn `why is df empty?` into help on `empty`, and strip a leading `>>>`."""
    start = next((index for index, line in enumerate(lines) if line.strip()), 0)
    if lines and (found := _CELL.fullmatch(lines[start])):
        body = "".join(lines[start + 1 :]).removesuffix("\n")
        call = f"get_ipython().find_cell_magic('reasonix')({found[1] or ''!r}, {body!r})\n"
        return [call]
    if not lines or lines[start].lstrip().startswith("%%"):
        return lines
    typed, quotes = [], 0
    for line in lines:
        if "%reasonix" in line and not quotes % 2 and (found := _LINE.fullmatch(line)):
            line = f"{found[1]}get_ipython().run_line_magic('reasonix', {found[2]!r})\n"
        else:
            quotes += line.count('"""') + line.count("'''")
        typed.append(line)
    return typed


# So that a terminal, asking whether the input is complete, still waits for the cell's body.
_as_typed.has_side_effects = True  # type: ignore[attr-defined]
