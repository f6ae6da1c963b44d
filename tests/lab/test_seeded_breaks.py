"""Injects one random cache break into a random conversation, and checks that the lab finds it."""

import json
import random
import uuid
from datetime import datetime, timedelta

import pytest

from reasonix_nb import lab
from reasonix_nb.cache_model.misses import SentRequest, miss_reason

WORDS = [
    "mean",
    "of",
    "the",
    "column",
    "12",
    "rows",
    "数据",
    "plot\n",
    "again,",
    "2021",
    "failed:",
    "ok",
]
TIME_FORMATS = ["%Y-%m-%dT%H:%M:%S", "%A, %B %d, %Y", "%H:%M", "%d/%m/%Y", "%a %b %d %H:%M:%S %Y"]


class RandomConversation:
    """Each break method injects a break from request `at` on, and returns the broken segment."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.tools = [self.tool(f"tool{n}") for n in range(self.rng.randint(2, 5))]
        self.messages, self.ends = [{"role": "system", "content": self.text(300)}], []
        for _ in range(self.rng.randint(4, 7)):
            self.messages.append({"role": "user", "content": self.text(20)})
            for calls in [2, 1, 0][self.rng.randint(0, 1) :]:
                self.ends.append(len(self.messages))
                self.messages += self.reply(calls)
        self.at = self.rng.randrange(4, len(self.ends))
        self.later = {"model": "deepseek-flash", "tools": self.tools}
        self.history, self.pause = list(self.messages), 0

    def text(self, max_words):
        return " ".join(self.rng.choices(WORDS, k=self.rng.randint(max_words // 2, max_words)))

    def tool(self, name):
        schema = {"type": "object", "properties": {"a": {}, "b": {}}}
        function = {"name": name, "description": self.text(12), "parameters": schema}
        return {"type": "function", "function": function}

    def reply(self, count):
        arguments = json.dumps({"a": self.text(6), "b": 1})
        calls = [
            {
                "id": str(n),
                "type": "function",
                "function": {"name": "tool0", "arguments": arguments},
            }
            for n in range(count)
        ]
        message = {"role": "assistant", "content": self.text(9), "reasoning_content": self.text(40)}
        results = [
            {"role": "tool", "tool_call_id": c["id"], "content": self.text(90)} for c in calls
        ]
        return [message | ({"tool_calls": calls} if calls else {}), *results]

    def requests(self):
        grown = len(self.history) - len(self.messages)
        for number, end in enumerate(self.ends):
            body = {"model": "deepseek-flash", "tools": self.tools, "messages": self.messages[:end]}
            if number >= self.at:
                body = self.later | {"messages": self.history[: end + grown]}
            yield {"request": body, "at": 1.8e9 + 30 * number + self.pause * (number >= self.at)}

    def pick(self, wanted=lambda message: True, first=0):
        sent = range(first, self.ends[self.at - 1])
        return self.rng.choice([n for n in sent if wanted(self.messages[n])])

    def change(self, index, **fields):
        self.history[index] = self.history[index] | fields
        return f"messages[{index}]"

    def inject(self, before, after):
        index = self.pick(lambda message: message["role"] != "assistant", 0)
        index = 0 if index == 1 else index
        words = self.messages[index]["content"].split(" ")
        cut = self.rng.randint(0, len(words))
        old, new = (" ".join([*words[:cut], f"({x})", *words[cut:]]) for x in (before, after))
        self.messages[index] = self.messages[index] | {"content": old}
        return self.change(index, content=new)

    def timestamp(self):
        form, then = self.rng.choice(TIME_FORMATS), datetime(2026, 12, 30, 8)
        now = then + timedelta(days=self.rng.randint(1, 9), minutes=self.rng.randint(1, 600))
        return self.inject(then.strftime(form), now.strftime(form))

    def random_id(self):
        return self.inject(*(uuid.UUID(int=self.rng.getrandbits(128)) for _ in "ab"))

    def edited_message(self):
        index = self.pick()
        return self.change(index, content=self.text(8) + "!")

    def dropped_reasoning(self):
        return self.change(self.pick(lambda m: m["role"] == "assistant"), reasoning_content="")

    def dropped_message(self):
        questions = [n for n, message in enumerate(self.messages) if message["role"] == "user"]
        index = self.rng.choice([n for n in questions if n < self.ends[self.at - 1]])
        following = [n for n in questions if index < n < self.ends[self.at - 1]]
        del self.history[index : self.rng.choice([index + 1, *following])]
        return f"messages[{index}]"

    def inserted_message(self):
        index = self.pick(lambda message: message["role"] != "tool", first=1)
        self.history.insert(index, {"role": "user", "content": "Remember: " + self.text(9)})
        return f"messages[{index}]"

    def changed_tool(self):
        tools, index = list(self.tools), self.rng.randrange(len(self.tools))
        options = [[], [self.tool("new")], [tools[index], self.tool("new")]]
        tools[index : index + 1] = self.rng.choice(options)
        self.later["tools"] = tools
        return "tools"

    def tool_order(self):
        cut = self.rng.randrange(1, len(self.tools))
        self.later["tools"] = self.tools[cut:] + self.tools[:cut]
        return "tools"

    def key_order(self):
        if self.rng.random() < 0.5:
            self.later["tools"] = json.loads(json.dumps(self.tools, sort_keys=True))
            return "tools"
        index = self.pick(lambda message: "tool_calls" in message)
        calls = json.loads(json.dumps(self.messages[index]["tool_calls"]))
        function = self.rng.choice(calls)["function"]
        function["arguments"] = json.dumps(
            dict(reversed(json.loads(function["arguments"]).items()))
        )
        return self.change(index, tool_calls=calls)

    def model_switch(self):
        self.later["model"] = "deepseek-v4-pro"
        return "model"

    def effort_switch(self):
        self.later["reasoning_effort"] = self.rng.choice(["none", "low", "max"])
        return "header"

    def expiry(self):
        self.pause = self.rng.uniform(25, 200) * 3600
        return ""


CAUSES = [
    "timestamp",
    "random id",
    "edited message",
    "dropped reasoning",
    "dropped message",
    "inserted message",
    "changed tool",
    "tool order",
    "key order",
    "model switch",
    "effort switch",
    "expiry",
]


@pytest.mark.parametrize("cause", CAUSES)
@pytest.mark.parametrize("seeds", [range(40), pytest.param(range(40, 250), marks=pytest.mark.slow)])
def test_the_explanation_names_the_request_the_segment_and_the_cause(cause, seeds):
    for seed in seeds:
        conversation = RandomConversation(f"{cause} {seed}")
        segment = getattr(conversation, cause.replace(" ", "_"))()
        requests = list(conversation.requests())
        outcomes = lab.analyze(requests).outcomes
        found = [(o.number, o.broke.segment, o.broke.cause) for o in outcomes if o.broke]
        assert found == [(0, "", "cold start"), (conversation.at, segment, cause)], seed
        pair = (
            SentRequest(r["request"], r["at"])
            for r in requests[conversation.at - 1 : conversation.at + 1]
        )
        assert miss_reason(*pair) == outcomes[conversation.at].reason, seed
