"""What Tab offers after `%reasonix` and `%%reasonix`."""

from typing import Literal, get_args, get_origin, get_type_hints

from reasonix_nb.agent.agent import MODES
from reasonix_nb.commands.table import COMMANDS, PROMPT_FLAGS
from reasonix_nb.settings import FLASH, PRO, Settings


def complete(line: str) -> list[str]:
    """`line` runs from the magic's name to the cursor."""
    magic, *before, word = [*line.split(), *[""] * line[-1].isspace()]
    words = [each for each in before if not each.startswith("--")]
    command = COMMANDS.get(words[0]) if words else None
    options = (*_after(magic, words), *(command.flags if command else PROMPT_FLAGS))
    # Flags are offered only once a dash is typed.
    fitting = (each for each in options if each.startswith("-") == word.startswith("-"))
    return sorted(each for each in fitting if each.startswith(word) and each not in before)


def _after(magic: str, words: list[str]) -> tuple[str, ...]:
    match words:
        case []:
            return MODES if magic.startswith("%%") else tuple(COMMANDS)
        case ["set", "model"]:
            return FLASH, PRO
        case ["set", name]:
            kind = get_type_hints(Settings).get(name)
            literal = get_args(kind) if get_origin(kind) is Literal else ()
            return ("true", "false") if kind is bool else literal
        case [name, *rest] if name in COMMANDS:
            return tuple(c for c in COMMANDS[name].completions if not rest or c.startswith("-"))
    return ()
