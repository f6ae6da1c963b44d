import inspect
import json

import pytest

from reasonix_nb.llm.messages import ToolCall
from reasonix_nb.llm.repair.storm import RepetitionDetector, Storm, merge_duplicates


def call(name, value=""):
    return ToolCall(f"{name}{value}", name, json.dumps({"value": value}))


def verdicts(steps):
    storm = Storm()
    return [storm.observe(*step) for step in steps]


def is_flagged(text, size=7):
    echo = RepetitionDetector()
    return any(echo.feed(text[at : at + size]) for at in range(0, len(text), size))


def test_consecutive_calls_that_differ_only_in_formatting_are_merged():
    first, second = ToolCall("1", "a", '{"x":1,"y":2}'), ToolCall("2", "a", '{"y": 2, "x": 1}')
    assert merge_duplicates([first, second, first]) == (first,)


def test_a_repeat_after_another_call_is_kept():
    calls = (call("run", 1), call("run", 2), call("run", 1), call("edit"), call("run", 1))
    assert merge_duplicates(calls) == calls


def test_the_same_call_is_warned_at_the_third_and_stopped_at_the_fifth():
    assert verdicts([(call("read"), "x")] * 5) == ["fine", "fine", "warn", "warn", "stop"]


@pytest.mark.parametrize("length", [2, 3, 5])
def test_a_cycle_with_unchanged_results_is_a_storm(length):
    seen = verdicts([(call("read", n), "x") for n in range(length)] * 5)
    assert (seen.index("warn"), seen.index("stop")) == (3 * length - 1, 5 * length - 1)


def test_new_edits_or_new_results_are_progress():
    mending = [step for n in range(9) for step in [(call("edit", n), "ok"), (call("run"), "no")]]
    polling = [(call("python"), f"{n}%") for n in range(9)]
    assert set(verdicts(mending + polling)) == {"fine"}


@pytest.mark.parametrize("size", [1, 7, 100_000])
@pytest.mark.parametrize(
    "phrase",
    [
        "Wait, let me check. ",
        "the ",
        "Hmm.\n",
        "I need to look at df['a'] again.\n",
        "让我再想想。",
    ],
)
def test_an_endlessly_repeated_phrase_is_detected(phrase, size):
    assert is_flagged("It starts well enough. " * 3 + phrase * (3000 // len(phrase)), size)
    assert not is_flagged(phrase * 20, size)


@pytest.mark.parametrize(
    "unit",
    [
        "0, ",
        "-",
        "─",
        " ",
        "\n",
        "A",
        "ACGT",
        "| not known at all | no |\n",
        "NaN  ",
        "None, ",
        "'yes', ",
        "male,unknown\n",
        "print(value)\n",
        "    pass\n",
    ],
)
def test_repeating_data_is_not_flagged_until_it_is_very_long(unit):
    for shift in range(4):
        assert not is_flagged("x" * shift + unit * (30_000 // len(unit)), 50)
    assert is_flagged(unit * (120_000 // len(unit)), 50)


def test_ordinary_code_is_not_flagged_as_repetition():
    assert not is_flagged(inspect.getsource(inspect))
