import pytest

from reasonix_nb.commands.parser import parse
from reasonix_nb.errors import ReasonixError


@pytest.mark.parametrize(
    ("line", "command", "arguments"),
    [
        ("", "help", ()),
        ("undo", "undo", ()),
        ("undo  --again", "undo", ()),
        ("apply copy.ipynb", "apply", ("copy.ipynb",)),
        ("set budget 2", "set", ("budget", "2")),
        ("prefix -2 --sent", "prefix", ("-2", "--sent")),
        ("set mode=auto", "set", ("mode", "auto")),
        ("mode auto", "mode", ("auto",)),
    ],
)
def test_a_line_that_parses_whole_is_a_command(line, command, arguments):
    request = parse(line, None)
    assert (request.command, request.arguments) == (command, arguments)


@pytest.mark.parametrize(
    "line",
    [
        *("undo the scaling", "apply smoothing", "set a title", "set seed 42", "fix the plot"),
        *("resume training", "plan the analysis", "why?", "mode of the ages", "解释这个"),
    ],
)
def test_any_other_line_is_a_prompt(line):
    request = parse(line, None)
    assert (request.command, request.prompt) == ("", line)


def test_a_cell_takes_a_mode_and_flags_and_keeps_its_body():
    request = parse("auto --verify --to summary", "  two\n\nlines ")
    assert (request.mode, request.to, request.prompt) == ("auto", "summary", "  two\n\nlines ")
    assert "--verify" in request.flags
    assert parse("run the tests", "and report").prompt == "run the tests\nand report"


@pytest.mark.parametrize(
    ("line", "cell", "advice"),
    [
        ("udno", None, "%reasonix undo"),
        ("login abcDEFghiJKLmno", None, "Delete it"),
        ("undo --verify", None, "does not take"),
        ("atuo", "x", "`auto`"),
        ("--verfy", "x", "--verify"),
        ("--to 1x", "x", "name of a variable"),
        ("auto", "", "empty"),
    ],
)
def test_a_slip_gets_a_suggestion_not_a_bill(line, cell, advice):
    with pytest.raises(ReasonixError, match=advice):
        parse(line, cell)
