import asyncio
from dataclasses import dataclass
from datetime import date

import pandas as pd
import pytest

import reasonix_nb as rx
from tests.support import last_said


@dataclass
class Span:
    first: date
    last: date


@dataclass
class Query:
    span: Span


def test_arguments_are_checked_and_converted_and_deep_ones_are_flattened(agent_in):
    @rx.tool
    def days(query: Query, /, schema: int = 1) -> int:
        return (query.span.last - query.span.first).days * schema

    agent = agent_in()
    assert days(Query(Span(date.min, date.min))) == 0
    assert '"query.span.first"' in agent.use("days", query="soon") and not agent.ok
    dates = {"query.span.first": "2020-01-01", "query.span.last": "2020-01-11"}
    assert agent.use("days", **dates) == "10"
    assert agent.use("days", **dates, schema=2) == "20"


def test_a_frame_is_passed_by_name_and_a_deleted_function_is_withdrawn(agent_in, server):
    namespace = {"rx": rx, "pd": pd, "sales": pd.DataFrame({"n": [1, 2]})}
    exec("@rx.tool\ndef total(frame: 'pd.DataFrame'):\n    return frame.n.sum()", namespace)
    agent = agent_in()
    assert agent.use("total", frame="sales") == "3"
    assert "no `other`" in agent.use("total", frame="other")
    del namespace["total"]
    assert "no capability" in agent.use("total", frame="sales")
    assert "Withdrawn: function total" in last_said(server)


def test_output_errors_and_coroutines_come_back_as_text(agent_in):
    @rx.tool(name="invert")
    async def slowly(n: int):
        await asyncio.sleep(0)
        print("working")
        return 1 / n

    agent = agent_in()
    assert agent.use("invert", n=4) == "working\n0.25"
    assert "ZeroDivisionError" in agent.use("invert", n=0) and not agent.ok


def test_a_call_needs_approval_and_plan_mode_needs_reads_only(agent_in):
    calls = []
    rx.tool(lambda n: calls.append(n), name="write")
    rx.tool(lambda: "seen", name="look", reads_only=True)
    agent = agent_in(mode="code", answers=["no", "yes"])
    agent.use("write", n=1)
    assert agent.person.asked[0].code[0].source == "write(n=1)"
    agent.set(mode="plan")
    assert "plan mode" in agent.use("write", n=1) and not calls
    assert agent.use("look") == "seen"


@pytest.mark.parametrize(("function", "name"), [(3, ""), (lambda: 1, ""), (lambda: 1, "shell")])
def test_what_cannot_be_offered_is_refused_at_once(function, name):
    with pytest.raises(rx.ReasonixError, match=r"rx\.tool"):
        rx.tool(function, name=name)
