"""A model-written conversation to experiment on: an analyst's agent reviews made-up sales."""

import calendar
import json
import random

from reasonix_nb.errors import ReasonixError
from reasonix_nb.lab.exchanges import Exchange
from reasonix_nb.llm.messages import Json, Message, ToolCall
from reasonix_nb.settings import FLASH

_MAX_REQUESTS = 2000
_SYSTEM = """\
You are the data assistant of a chain of bicycle shops. You answer questions about sales by \
querying the warehouse, and you never guess a figure that you could look up.

The table `sales` has one row per shop and month, with the columns shop, year, month, orders, \
revenue and returns. Revenue is in euros, before tax and after discounts. A return counts in \
the month in which the goods came back, not the month in which they were sold.

Ask for the columns that you need and no others. Check that a result has the rows you expect \
before you draw a conclusion from it. When two figures disagree, say so and show both. Lead \
with the answer, give the evidence in one or two sentences, and round to whole euros."""
_TOOLS = {
    "query": ("Run a read-only SQL query and return the rows as CSV.", "sql"),
    "describe": ("List a table's columns, with their types and share of missing values.", "table"),
    "plot": ("Draw the last result as a line, bar or scatter chart.", "kind"),
    "remember": ("Keep a finding for the final report.", "finding"),
}
_SHOPS = (
    "Aarhus Antwerp Basel Bergen Bologna Bremen Delft Ghent Graz Leeds Lille Lund Lyon Porto "
    "Riga Tartu Turin Turku Utrecht Zagreb"
)


def sample(requests: int = 24) -> list[Exchange]:
    """An append-only conversation. Each question takes two requests: a query, then the answer."""
    if not (isinstance(requests, int) and 1 <= requests <= _MAX_REQUESTS):
        raise ReasonixError(f"A sample has from 1 to {_MAX_REQUESTS} requests.")
    tools = [_tool(name, *details) for name, details in _TOOLS.items()]
    messages = [Message("system", _SYSTEM).wire()]
    messages += (m.wire() for month in range((requests + 1) // 2) for m in _question(month))
    return [
        Exchange({"model": FLASH, "messages": messages[:end], "tools": tools}, reply=messages[end])
        for end in range(2, 2 * requests + 1, 2)
    ]


def _tool(name: str, description: str, argument: str) -> Json:
    schema = {
        "type": "object",
        "properties": {argument: {"type": "string"}},
        "required": [argument],
    }
    function = {"name": name, "description": description, "parameters": schema}
    return {"type": "function", "function": function}


def _question(number: int) -> list[Message]:
    year, month, rng = 2020 + number // 12, number % 12 + 1, random.Random(number)
    when = f"{calendar.month_name[month]} {year}"
    rows = [
        (
            shop,
            orders := rng.randint(80, 400),
            orders * rng.randint(300, 700),
            rng.randint(0, 30),
        )
        for shop in _SHOPS.split()
    ]
    best, second, *_ = sorted(rows, key=lambda row: -row[2])
    sql = f"SELECT shop, orders, revenue, returns FROM sales WHERE year={year} AND month={month}"
    call = ToolCall(f"call_{number}", "query", json.dumps({"sql": sql}))
    table = "\n".join(["shop,orders,revenue,returns", *(",".join(map(str, row)) for row in rows)])
    return [
        Message("user", f"Which shop did best in {when}, and were its returns unusual?"),
        Message(
            "assistant",
            "",
            f"I need every shop's revenue for {when} to rank them, and the orders and returns "
            "to judge the winner's return rate against the others. One query gives all of it.",
            (call,),
        ),
        Message("tool", table, call_id=call.id),
        Message(
            "assistant",
            f"{best[0]} did best in {when}, with {best[2]:,} euros against {second[2]:,} for "
            f"{second[0]}. It had {best[3]} returns on {best[1]} orders.",
            f"All {len(rows)} shops are present. The highest revenue is {best[0]}'s, then "
            f"{second[0]}'s. Its return rate is {best[3] / best[1]:.1%}, and the chain's is "
            f"{sum(row[3] for row in rows) / sum(row[1] for row in rows):.1%}.",
        ),
    ]
