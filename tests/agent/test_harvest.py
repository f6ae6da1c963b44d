import json

import pytest

from reasonix_nb.errors import ReasonixError
from reasonix_nb.events import Notice, Progress, Said
from reasonix_nb.lab import Fault, Say
from tests.agent.plans import HARVEST, PLAN, REASONING, THINKS
from tests.support import assert_each_extends_the_last, last_said


def test_nothing_is_harvested_unasked(server, agent_on):
    server.add(THINKS)
    assert agent_on("x = 1").ask("Why?").plan is None and len(server.requests) == 1


def test_a_harvest_is_one_cheap_billed_request_beside_the_conversation(server, agent_on):
    server.add(THINKS, HARVEST, "Fine.")
    agent = agent_on("x = 1", model="deepseek-v4-pro")
    turn = agent.ask("Why?", harvest=True)
    agent.ask("Go on.")
    first, harvest, second = server.requests
    assert (harvest["model"], harvest["thinking"]) == ("deepseek-flash", {"type": "disabled"})
    assert harvest["response_format"] == {"type": "json_object"} and "tools" not in harvest
    assert_each_extends_the_last([first, second])
    assert "Group the sales" not in json.dumps(second)
    usage = agent.usage()
    assert list(usage.purpose) == ["turn", "harvest", "turn"]
    assert turn.cost == pytest.approx(usage.cost[:2].sum())
    assert turn.plan.hypotheses[0].text == "Rain caused the March dip"
    assert list(turn.plan.to_frame().kind.value_counts(sort=False)) == [2, 2, 1, 1]


def test_an_item_without_its_passage_in_the_reasoning_is_dropped(server, agent_on):
    invented = [{"text": "a", "passage": "never thought"}, {"text": "b", "passage": " "}, "c", {}]
    decided = PLAN["subgoals"][0] | {"choice": "drop"}
    server.add(THINKS, "```json\n" + json.dumps({"subgoals": [*invented, decided]}) + "\n```")
    plan = agent_on("x = 1", harvest=True).ask("Why?").plan
    assert [(each.text, each.choice) for each in plan.subgoals] == [(decided["text"], "")]


def test_a_leading_think_block_is_harvested(server, agent_on):
    server.add(Say(f"<think>{REASONING}</think>Rain.", reasoning=None), HARVEST)
    turn = agent_on("x = 1").ask("Why?", harvest=True)
    assert turn.text == "Rain." and len(turn.plan.to_frame()) == 6


@pytest.mark.parametrize(
    "replies",
    [["no json"], ['{"subgoals": 3}'], [Fault("no_balance")], [Fault("cut", HARVEST)] * 2],
)
def test_a_failed_harvest_leaves_the_turn_whole_and_can_be_retried(server, agent_on, replies):
    server.add(THINKS, *replies, HARVEST)
    agent = agent_on("x = 1", retries=1)
    turn = agent.ask("Why?", harvest=True)
    assert (turn.status, turn.plan) == ("answered", None) and Said(THINKS.text) in turn.events
    assert any(isinstance(e, Notice) and "No plan was harvested" in e.text for e in turn.events)
    assert agent.harvest().plan.uncertainties


def test_stop_during_a_harvest_keeps_the_answer(server, agent_on):
    def stop(event):
        if isinstance(event, Progress) and "Harvest" in event.text:
            raise KeyboardInterrupt

    server.add(THINKS)
    turn = agent_on("x = 1", listener=stop).ask("Why?", harvest=True)
    assert (turn.status, turn.text, turn.interrupted) == ("answered", THINKS.text, True)


def test_a_past_turn_is_harvested_once_and_one_without_reasoning_is_not_billed(server, agent_on):
    server.add(THINKS, "Fine.", HARVEST)
    agent = agent_on("x = 1")
    first, _ = agent.ask("Why?"), agent.ask("Thanks.")
    with pytest.raises(ReasonixError, match="no reasoning"):
        agent.harvest()
    agent.harvest(1)
    assert agent_on(path=agent.path, resume=True).harvest(1).plan == first.plan is not None
    assert list(agent.usage().turn) == [1, 2, 1]


def test_choices_reach_the_model_once_even_after_a_restart(server, agent_on):
    server.add(THINKS, HARVEST, "One.", "Two.", "Three.")
    agent = agent_on("x = 1")
    agent.ask("Why?", harvest=True)
    agent.choose(1, "drop")
    agent.choose(4, "answer", "No </note> they are not")
    agent.choose(2, "pursue")
    agent.choose(2, "")
    agent = agent_on(path=agent.path, resume=True)
    agent.ask("Go on.")
    said = last_said(server)
    assert "Drop this subgoal: Plot each shop by week" in said and "Rain" not in said
    assert said.count("</note>") == said.count("<note>") and "they are not" in said
    agent.ask("And?")
    assert last_said(server) == "And?"
    agent.choose(1, "", turn=1)
    agent.ask("Well?")
    assert "Disregard their earlier choice on: Plot" in last_said(server)


@pytest.mark.parametrize(
    ("choice", "advice"),
    [((9, "drop"), "no item 9"), ((0, "revive"), "done or drop"), ((4, "answer"), "an answer")],
)
def test_a_choice_that_does_not_fit_is_refused(server, agent_on, choice, advice):
    server.add(THINKS, HARVEST)
    agent = agent_on("x = 1")
    agent.ask("Why?", harvest=True)
    with pytest.raises(ReasonixError, match=advice):
        agent.choose(*choice)
