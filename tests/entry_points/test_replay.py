"""An answered prompt stays answered in a copy or a clone; an unfinished one is asked again."""

import shutil

import pytest

from reasonix_nb.lab import Say, call
from tests.support import change_by_hand, write_notebook

PROMPT = "%%reasonix --to said\nWhat is x?"


@pytest.fixture
def answered(server, start, tmp_path):
    """A saved notebook whose prompt cell holds its answer."""
    path = write_notebook(tmp_path / "n.ipynb", "x = 1", PROMPT)
    server.add("It is <b>one</b>.")
    outputs = start(notebook=path).run(PROMPT, "cell-2").outputs
    change_by_hand(path, lambda cells: cells[1].update(outputs=list(outputs)))
    return path


@pytest.fixture(params=["copy", "clone"])
def other(request, answered, tmp_path_factory, monkeypatch):
    if request.param == "clone":
        monkeypatch.setenv("REASONIX_HOME", str(tmp_path_factory.mktemp("colleague")))
    return shutil.copy(answered, answered.with_name("other.ipynb"))


def test_the_saved_answer_is_shown_and_bound_with_no_request(server, start, other):
    kernel = start(notebook=other)
    outcome = kernel.run(PROMPT, "cell-2")
    assert "It is &lt;b&gt;one" in outcome.html
    assert kernel.run("said").text == "'It is <b>one</b>.'"
    assert len(server.requests) == 1


def test_the_shown_answer_is_carried_into_the_next_copy(server, start, other):
    outputs = start(notebook=other).run(PROMPT, "cell-2").outputs
    change_by_hand(other, lambda cells: cells[1].update(outputs=list(outputs)))
    start(notebook=shutil.copy(other, other.with_name("third.ipynb"))).run(PROMPT, "cell-2")
    assert len(server.requests) == 1


def test_vs_code_finds_the_saved_answer_by_the_cells_text(server, start, other):
    kernel = start()
    kernel.run(f"__vsc_ipynb_file__ = {str(other)!r}")
    assert "It is" in kernel.run(PROMPT, "vscode-notebook-cell:1").text
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("source", "cell"),
    [
        (PROMPT.replace("--to", "--again --to"), "cell-2"),
        (PROMPT + " And why?", "cell-2"),
        (PROMPT, "a-new-cell"),
    ],
)
def test_again_other_words_and_another_cell_are_asked(server, start, answered, source, cell):
    server.add("Afresh.")
    copy = shutil.copy(answered, answered.with_name("copy.ipynb"))
    assert "Afresh." in start(notebook=copy).run(source, cell).text


@pytest.mark.parametrize("metadata", [{}, {"reasonix_nb": 3}, {"reasonix_nb": {"answers": []}}])
def test_a_cell_that_carries_no_answer_is_asked(server, start, answered, metadata):
    server.add("Afresh.")
    copy = shutil.copy(answered, answered.with_name("copy.ipynb"))
    change_by_hand(copy, lambda cells: cells[1]["outputs"][0].update(metadata=metadata))
    assert "Afresh." in start(notebook=copy).run(PROMPT, "cell-2").text


def test_a_paused_turn_is_not_replayed_as_answered(server, start, tmp_path):
    kernel = start(notebook=write_notebook(tmp_path / "n.ipynb", "x = 1"))
    kernel.run("%reasonix set max_steps 1")
    server.add(Say(call("read", what="c1")), "Answered.")
    assert "paused" in kernel.run("%%reasonix\ngo", "same").text
    assert "Answered." in kernel.run("%%reasonix\ngo", "same").text
