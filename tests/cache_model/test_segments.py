import json
from array import array

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reasonix_nb.cache_model import tokens
from reasonix_nb.cache_model.encoder import validate
from reasonix_nb.cache_model.segments import prompt_tokens, segment_rows, segments
from reasonix_nb.errors import ReasonixError
from reasonix_nb.lab import token_ids

texts = st.lists(
    st.sampled_from(["a", " word", "\n", " ", ".", "数据", "<think>", "｜DSML｜", '"', "é", "12"]),
    max_size=6,
).map("".join)
values = st.recursive(
    texts | st.integers(-99, 99) | st.booleans() | st.none() | st.just(1.5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(texts, inner, max_size=2),
    max_leaves=4,
)
arguments = st.dictionaries(texts, values, max_size=2).map(json.dumps) | st.sampled_from(
    ["{", "", "[]"]
)


@st.composite
def bodies(draw):
    messages = [{"role": "system", "content": text} for text in draw(st.lists(texts, max_size=2))]
    messages.append({"role": "user", "content": "json" + draw(texts)})
    for role in draw(st.lists(st.sampled_from(["user", "assistant", "system"]), max_size=5)):
        messages.append({"role": role, "content": draw(texts)})
        if role == "assistant":
            calls = [
                {"id": str(n), "type": "function", "function": {"name": "a", "arguments": text}}
                for n, text in enumerate(draw(st.lists(arguments, max_size=3)))
            ]
            messages[-1] |= {"reasoning_content": draw(texts), "tool_calls": calls or None}
            for call in draw(st.permutations(calls)):
                messages.append(
                    {"role": "tool", "tool_call_id": call["id"], "content": draw(texts)}
                )
    schema = {"type": "object", "properties": {"x": {"description": draw(texts)}}}
    tools = [
        {"type": "function", "function": {"name": "a", "parameters": schema}},
        {"type": "function", "function": {"name": "b", "description": draw(texts)}},
    ]
    effort = draw(st.sampled_from(["none", "minimal", "low", "medium", "high", "xhigh", "max"]))
    forced = ["required", {"type": "function", "function": {"name": "b"}}] * (effort == "none")
    body = {
        "model": draw(st.sampled_from(["deepseek-flash", "deepseek-v4-pro"])),
        "messages": messages,
        "reasoning_effort": effort,
    }
    if draw(st.booleans()):
        body |= {"tools": tools, "tool_choice": draw(st.sampled_from(["auto", "none", *forced]))}
    if body.get("tool_choice", "auto") == "auto":
        body["response_format"] = {"type": draw(st.sampled_from(["text", "json_object"]))}
        body["thinking"] = draw(st.sampled_from([None, {"type": "enabled"}, {"type": "disabled"}]))
    return body


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(bodies())
def test_segments_join_to_the_prompt_that_deepseeks_encoder_renders(body):
    import deepseek_recipe as recipe

    encoding = recipe.DeepseekV4Encoding if "pro" in body["model"] else recipe.DeepseekV41Encoding
    rendered = encoding().render_conversation(validate(body, body["model"])).prompt
    rows = segment_rows(body, None)
    assert "".join(row["text"] for row in rows) == rendered
    assert array("I", prompt_tokens(segments(body), True)).tolist() == token_ids(body)
    assert sum(row["tokens"] for row in rows) == len(token_ids(body))


BODY = {
    "model": "deepseek-flash",
    "messages": [
        {"role": "system", "content": "Be brief. " * 40},
        {"role": "user", "content": "Why is <think> here? 为什么"},
    ],
    "tools": [{"type": "function", "function": {"name": "read"}}],
}


def test_token_ids_are_those_of_deepseeks_encoder():
    import deepseek_recipe as recipe

    encoding = recipe.DeepseekV41Encoding().with_tokenizer(tokens._tokenizer())
    assert token_ids(BODY) == encoding.encode(validate(BODY, BODY["model"]))


def test_rows_name_the_zones_and_say_what_was_cached():
    rows = segment_rows(BODY, 256)
    assert [(row["role"], row["zone"], row["cached"]) for row in rows] == [
        ("header", "prefix", True),
        ("system", "prefix", True),
        ("tools", "prefix", False),
        ("user", "log", False),
        ("reply", "log", False),
    ]
    assert sum(row["hit_tokens"] for row in rows) == 256
    assert {row["cached"] for row in segment_rows(BODY, None)} == {None}


def test_counts_are_marked_as_estimates_without_the_encoder_or_when_scaled(uninstall_encoder):
    assert not segment_rows(BODY, 0)[0]["estimated"]
    scaled = segment_rows(BODY, 0, prompt_tokens=1000)
    assert (sum(row["tokens"] for row in scaled), scaled[0]["estimated"]) == (1000, True)
    uninstall_encoder()
    assert segment_rows(BODY, 0)[0]["estimated"]


@pytest.mark.parametrize("body", [{}, {"messages": "hi"}, {"messages": [{"content": "x"}]}])
def test_a_malformed_request_is_refused(body):
    with pytest.raises(ReasonixError, match="not a chat-completions request"):
        segments(body)
