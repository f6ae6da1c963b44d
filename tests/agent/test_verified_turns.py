"""The verifier behind the tool, the flag, `fix` and `refactor`."""

import os
import shutil
import sys

import pytest

import reasonix_nb as rx
from reasonix_nb.gate import Decision
from reasonix_nb.lab import Say, call
from tests.support import (
    Person,
    cells,
    edit,
    insert,
    last_said,
    run,
    sources,
    verify,
    write,
    write_notebook,
)

CELLS = "a = [1, 2, 3]", "total = sum(a)\nprint(total)"
HONEST = edit("c2", "sum(a)", "sum(n for n in a)")
WRONG = edit("c2", "sum(a)", "max(a)")


@pytest.fixture
def agent(agent_on):
    return agent_on(*CELLS, mode="auto", allow_unprotected=True)


def test_a_verified_rename_takes_one_request(server, agent):
    server.add(Say(call("rename", old="a", new="numbers"), verify(answer="Renamed.")))
    turn = agent.ask("rename a")
    assert (turn.text, turn.verdict) == ("Renamed.", "same")
    assert sources(agent.path)[1].startswith("total = sum(numbers)")
    assert agent.verify().verdict == "same"


def test_a_changed_result_goes_to_the_model_and_then_waits_for_a_person(server, agent):
    server.add(Say(WRONG, verify(answer="Same results.")), "It differs.")
    turn = agent.ask("tidy", verify=True)
    assert "total" in last_said(server, "tool") and "Same results." not in turn.text
    assert (turn.status, turn.verdict) == ("unapproved", "changed")
    assert tuple(sources(agent.path)) == CELLS


def test_an_edited_line_that_never_ran_waits_for_a_person(server, agent):
    server.add(Say(insert("c2", "if not a:\n    total = 0"), verify(answer="Safer.")))
    turn = agent.ask("guard it", verify=True)
    assert (turn.status, turn.verdict) == ("unapproved", "unchecked")


def test_applying_in_mid_turn_does_not_move_the_baseline(server, agent):
    server.add(Say(WRONG, run()), call("verify"), "It differs.")
    assert agent.ask("tidy").verdict == "changed"


def test_a_verdict_lapses_with_a_further_edit_or_a_partial_choice(server, agent, agent_on):
    server.add(Say(HONEST, verify()))
    server.add(write("c1", "a = [9]"), "Done.")
    assert agent.ask("tidy").verdict == "unchecked"
    person = Person(Decision("yes", only=("c1",)))
    server.add(call("rename", old="a", new="numbers"), "Renamed.")
    turn = agent_on(*CELLS, approver=person, allow_unprotected=True).ask("rename", verify=True)
    assert (person.asked[0].verdict.verdict, turn.verdict) == ("same", "unchecked")


def test_with_nothing_edited_the_verdict_is_unchecked(agent):
    assert agent.verify().verdict == "unchecked"


def test_without_a_sandbox_auto_asks_once_for_each_notebook(server, agent_on, monkeypatch):
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable))  # noqa: PTH120
    assert not shutil.which("bwrap")
    person = Person("yes")
    agent = agent_on(*CELLS, mode="auto", approver=person)
    server.add(Say(HONEST, verify(answer="Done.")))
    assert agent.ask("tidy", verify=True).verdict == "same"
    assert agent_on(path=agent.path, resume=True).verify().verdict == "same"
    server.add(Say(HONEST, verify(answer="Done.")), "It could not be checked.")
    turn = agent_on(*CELLS, mode="auto").ask("tidy", verify=True)
    assert (turn.status, turn.verdict) == ("unapproved", "unchecked")


def test_refactor_is_briefed_by_lint_and_always_verified(server, agent_on):
    agent = agent_on("import os\nx = 1", mode="auto", allow_unprotected=True)
    server.add(write("c1", "x = 1"), "Tidied.")
    assert agent.refactor().verdict == "same"
    assert "c1: `os` is imported and never used" in last_said(server)


def test_fix_runs_the_mended_cell_even_if_the_model_does_not(server, agent_on):
    agent = agent_on("rate = 0", "print(1 / rate)", mode="auto")
    server.add(call("run", cells="all"), "It fails.")
    agent.ask("run it")
    server.add(write("c1", "rate = 4"), "The rate was 0.")
    agent.fix()
    assert "c2" in last_said(server) and cells(agent.path)[1]["outputs"][0]["text"] == ["0.25\n"]
    with pytest.raises(rx.ReasonixError, match="nothing to fix"):
        agent.fix()


def test_verify_and_lint_take_files(tmp_path):
    before = write_notebook(tmp_path / "before.ipynb", "import os", *CELLS)
    after = write_notebook(tmp_path / "after.ipynb", "a = [1, 2, 4]", CELLS[1])
    report = rx.verify(str(before), after, allow_unprotected=True)
    assert report.verdict == "changed" and "total" in set(report.table.variable)
    assert list(rx.lint(before).rule) == ["unused-import"]


def test_a_draft_that_failed_its_check_is_not_applied_by_the_next_turn_in_auto(server, agent):
    server.add(Say(WRONG, verify(answer="Same.")), "It differs.", "Six.")
    agent.ask("tidy", verify=True)
    assert agent.ask("what is the total?").status == "answered"
    assert tuple(sources(agent.path)) == CELLS
    agent.reject()
    server.add(WRONG, "Changed on purpose.")
    assert agent.ask("use max").status == "answered"


def test_apply_with_verify_applies_only_what_keeps_the_results(server, agent_on):
    agent = agent_on(*CELLS, allow_unprotected=True)
    server.add(WRONG, "Drafted.")
    agent.ask("tidy")
    with pytest.raises(rx.ReasonixError, match="Not applied"):
        agent.apply(verify=True)
    assert tuple(sources(agent.path)) == CELLS
