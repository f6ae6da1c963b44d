"""Runs every lesson with no key, each exercise first as given and then solved."""

import json
import re

import nbformat
import pytest

from benchmarks.cache_lessons import LESSONS, execute, read
from reasonix_nb import lab

NAMES = sorted(path.stem for path in LESSONS.glob("*.ipynb"))
SOLUTION = re.compile(r"Solution</summary>.*?```python\n(.*?)```", re.DOTALL)


def run(name, **wanted):
    """The value of each expression after the lesson, and the bodies that its server received."""
    notebook, cells = read(name), []
    for cell, following in zip(notebook.cells, [*notebook.cells[1:], None], strict=True):
        cells.append(cell)
        if "exercise" in cell.metadata.get("tags", ()):
            checking_code = cell.source.split("\n\n", 1)[1]
            cells.append(
                nbformat.v4.new_code_cell(SOLUTION.search(following.source)[1] + checking_code)
            )
    wanted |= {"requests": "server.requests", "statuses": "[e.status for e in server.exchanges]"}
    fields = ", ".join(f"{key}={expression}" for key, expression in wanted.items())
    cells.append(
        nbformat.v4.new_code_cell(f"import json; print(json.dumps(dict({fields}), indent=0))")
    )
    exercises, notebook.cells = len(cells) - len(notebook.cells) - 1, cells
    *outputs, last = (o for cell in execute(notebook).cells for o in cell.get("outputs", ()))
    printed = "".join(output.get("text", "") for output in outputs)
    assert re.findall(r"(?m)^(Not yet|Correct)\.", printed) == ["Not yet", "Correct"] * exercises
    assert not [output for output in outputs if output.get("name") == "stderr"]
    found = json.loads(last.text)
    assert set(found["statuses"]) == {200}
    assert all(lab.token_ids(body) for body in found["requests"])
    return found | {"printed": printed}


def causes(requests):
    return list(lab.analyze(requests).breaks.cause)


def test_tour():
    found = run("tour", reasons="list(usage.miss_reason)", draft="rx.current().diff()[0].new")
    assert found["reasons"] == ["cold start", *["new text only"] * 4]
    assert causes(found["requests"]) == ["cold start"]
    assert "Fri" in found["requests"][1]["messages"][-1]["content"]
    assert "groupby" in found["draft"]


def test_verified_refactor():
    found = run(
        "verified-refactor",
        verdicts="list(agent.stats().verdict)",
        untouched="untouched",
        saved="path.read_text()",
    )
    assert found["verdicts"] == ["changed", "same"]
    assert causes(found["requests"]) == ["cold start"]
    assert len(found["requests"]) == 3
    assert found["untouched"]
    assert "inclusive" in found["saved"]
    assert "The results are the same" not in found["printed"]


def test_reasoning_as_a_plan():
    found = run(
        "reasoning-as-a-plan",
        purposes="list(agent.usage().purpose)",
        items="list(plan.to_frame().text)",
        means="list(sales.groupby(sales.index.month).mean())",
    )
    asked, _, steered, concluded = found["requests"]
    assert [purpose == "harvest" for purpose in found["purposes"]] == [False, True, False, False]
    assert len(found["items"]) == 5 and "A rival opened" not in found["items"]
    assert causes([asked, steered, concluded]) == ["cold start"]
    assert "On 20 March" in steered["messages"][-1]["content"]
    assert "Demand fell" not in json.dumps(concluded)
    assert re.search(r"3 +20 ", concluded["messages"][-1]["content"])
    assert found["means"][2] == max(found["means"])


def test_prefix_caching():
    found = run(
        "prefix-caching",
        bills="bills.reset_index(drop=True).to_dict('list')",
        shares="[float(x['hit_tokens'] / x.sum()) for x in (tokens, dollars)]",
        hits="[e.reported_hit_tokens for e in server.exchanges]",
    )
    assert [hit > 0 for hit in found["hits"]] == [False, False, True, False, False, True]
    sent, rate, dollars = found["bills"].values()
    appended, padded, windowed, summarised = range(4)
    assert rate[padded] == max(rate) and dollars[padded] > dollars[appended]
    assert sent[windowed] == min(sent) and dollars[windowed] == max(dollars)
    assert rate[summarised] < rate[appended] and dollars[summarised] < dollars[appended]
    assert found["shares"][0] > 0.98 and found["shares"][1] < 0.5


def test_audit_your_agent():
    found = run("audit-your-agent", saving="mine.cost / audit.cost")
    original, without_clock, _, fixed = (found["requests"][n : n + 12] for n in (0, 12, 24, 36))
    assert set(causes(original)) == {"cold start", "timestamp", "edited message"}
    assert set(causes(without_clock)) == {"cold start", "changed tool", "edited message"}
    assert causes(fixed) == ["cold start"]
    assert found["saving"] < 0.5
    assert re.search(r"effort is lowered +100% +0%", found["printed"])
    assert re.search(r"another order +0% +9\d%", found["printed"])


def test_measure_a_real_cache():
    found = run("measure-a-real-cache", reused="summary.reused.to_dict()")
    assert len(found["requests"]) == 12
    assert "simulated" in found["printed"]
    assert causes(found["requests"][4:8]) == ["cold start", *["timestamp"] * 3]
    assert found["reused"]["clock first"] == 0
    assert min(found["reused"]["no clock"], found["reused"]["clock last"]) > 0.6


@pytest.mark.parametrize("name", NAMES)
def test_each_lesson_is_tested_and_stored_with_outputs_that_name_no_machine(name):
    assert f"test_{name.replace('-', '_')}" in globals()
    notebook, text = read(name), (LESSONS / f"{name}.ipynb").read_text(encoding="utf-8")
    nbformat.validate(notebook)
    assert all(cell.execution_count for cell in notebook.cells if cell.cell_type == "code")
    assert "lab.practice(" in text
    assert not re.search(r"/(tmp|home|root|Users|var)/|127\.0\.0\.1|widget-view", text)
    assert str(LESSONS) not in text
    for link in re.findall(r"\]\(([\w./-]+)\)", text):
        assert (LESSONS / link).exists()


def test_practice_does_not_write_to_the_users_home_and_can_restart(home):
    prompt = "%%reasonix\nHello"
    cells = [
        "%load_ext reasonix_nb\nfrom reasonix_nb import lab\nserver = lab.practice('First.')",
        prompt,
        "server = lab.practice('Second.')",
        prompt,
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    ran = execute(notebook, REASONIX_HOME=str(home), REASONIX_MODEL="of-their-own").cells
    assert "First." in ran[1].outputs[-1].data["text/plain"]
    assert "Second." in ran[3].outputs[-1].data["text/plain"]
    assert list(home.iterdir()) == []
