"""A report leads with the cause, in plain words."""

import pytest

from reasonix_nb.lab import Say, call
from tests.support import results, verify, write

TABLE = "import pandas as pd\nt = pd.DataFrame({'n': %s})"


def test_values_come_before_types(project):
    report = project.check(TABLE % "[1, 2, 3]", TABLE % "[10., 20., 30.]")
    assert report.differences[0].text() == (
        "cell 1 t['n']: 3 of 3 differ, first at row 0: 1 -> 10.0; type int64 became float64"
    )


def test_a_change_of_shape_is_given_as_shapes(project):
    code = "import numpy as np\na = np.arange(%d).reshape(-1, 3) * %d"
    [difference] = project.check(code % (12, 1), code % (6, 2)).differences
    assert difference.text() == "cell 1 a: shape 4×3 became 2×3, first at row 0, column 1: 1 -> 2"


@pytest.fixture(scope="module")
def many(check_once):
    def side(one, rate):
        retyped = [f"size{n} = {one}" for n in range(12)]
        derived = [f"cost{n} = rate * {n + 2}" for n in range(17)]
        return [*retyped, f"rate = {rate}", *derived]

    return check_once(side("1", 0.25), side("1.0", 0.75))


def test_the_cause_comes_first_with_its_consequences_under_it(many):
    assert len(many.differences) == 30
    assert many.text().splitlines()[1:3] == [
        "cell 13 rate: 0.25 -> 0.75",
        "  also cell 14 cost0: 0.5 -> 1.5",
    ]
    assert [len(rest) for _, rest in many.causes] == [17] + [0] * 12


def test_the_page_folds_consequences(many):
    assert "17 differences in this value or computed from it</summary>" in many._repr_html_()


def test_every_difference_can_be_listed(many):
    assert len(many.text(in_full=True).splitlines()) == 31
    assert len(many.table) == 30


def test_the_model_can_page_through_them(server, agent_on):
    agent = agent_on("\n".join(f"v{n} = {n}" for n in range(30)))
    changed = write("c1", "\n".join(f"v{n} = {n + 1}" for n in range(30)))
    server.add(Say(changed, verify()), Say(call("read", what="differences page 2")), Say("Seen."))
    agent.ask("Tidy it.", mode="auto")
    assert "read `differences page 1`" in server.requests[1]["messages"][-1]["content"]
    assert results(server)[0].endswith("c1 v29: 29 -> 30\n[Page 2 of 2]")
