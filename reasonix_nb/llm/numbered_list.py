"""Finds the numbered list that ends an answer."""

import re
import textwrap

_NUMBERED = re.compile(r"(?i) ?(?:#+ +)?(\*\*)?(?:step +)?(\d{1,3})(?:[.):](?!\d)|[、：]) *(.*)")


def split(answer: str) -> tuple[str, list[str]]:
    """The prose around the answer's last numbered list, and that list's steps."""
    lines, fenced = answer.split("\n"), False
    starts: list[tuple[int, str]] = []
    unfenced = []
    for index, line in enumerate(lines):
        if not fenced and (found := _NUMBERED.fullmatch(line)):
            starts = [] if found[2] == "1" else starts
            if int(found[2]) == len(starts) + 1:
                starts.append((index, ((found[1] or "") + found[3]).removeprefix("****")))
        if line.lstrip().startswith(("```", "~~~")):
            fenced = not fenced
        elif not fenced:
            unfenced.append(index)
    if not starts:
        return answer, []
    first, last = starts[0][0], starts[-1][0]
    list_ends = (
        i for i in unfenced if i > last and lines[i][:1].strip() and not lines[i - 1].strip()
    )
    ends = [*(index for index, _ in starts[1:]), next(list_ends, len(lines))]
    steps = [
        "\n".join([head, textwrap.dedent("\n".join(lines[start + 1 : end]))]).strip()
        for (start, head), end in zip(starts, ends, strict=True)
    ]
    return "\n".join([*lines[:first], "", *lines[ends[-1] :]]).strip(), steps
