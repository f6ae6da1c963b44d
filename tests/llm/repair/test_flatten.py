import json

from hypothesis import given, settings
from hypothesis import strategies as st

from reasonix_nb.llm.repair.flatten import flatten, nest

TEXT = {"type": "string"}


def record(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


DEEP = record(["a"], a=record(["b"], b=record(["c"], c=TEXT, d=TEXT)), e=record(["f"], f=TEXT))


def test_a_small_schema_is_unchanged():
    schema = record(a=record(**dict.fromkeys("abcdefghij", TEXT)))
    assert flatten(schema) is schema


def test_eleven_leaves_are_flattened():
    schema = record(a=record(**dict.fromkeys("abcdefghijk", TEXT)))
    assert list(flatten(schema)["properties"]) == [f"a.{key}" for key in "abcdefghijk"]


def test_a_leaf_is_required_only_if_everything_above_it_is():
    flat = flatten(DEEP)
    assert flat["properties"] == {"a.b.c": TEXT, "a.b.d": TEXT, "e.f": TEXT}
    assert flat["required"] == ["a.b.c"]


def test_dotted_nested_and_unknown_arguments_all_arrive():
    arguments = {"a.b.c": 1, "a": {"b": {"d": 2}}, "x.y": 3}
    assert nest(arguments, DEEP) == {"a": {"b": {"c": 1, "d": 2}}, "x.y": 3}
    assert arguments["a"] == {"b": {"d": 2}}
    assert nest({"a": 1, "a.b.c": 2}, DEEP) == {"a": 1, "a.b.c": 2}


def test_a_required_object_with_optional_members_is_supplied():
    assert nest({}, record(["a"], a=record(b=record(c=TEXT)))) == {"a": {}}


def test_keys_with_dots_keep_their_meaning():
    schema = record(**{"a.b": TEXT, "a": record(b=TEXT), "x": record(**{"y.z": record(w=TEXT)})})
    assert set(flatten(schema)["properties"]) == {"a.b", "a", "x.y.z.w"}
    assert nest({"a.b": 1, "x.y.z.w": 2}, schema) == {"a.b": 1, "x": {"y.z": {"w": 2}}}


def test_required_true_on_a_property_is_understood():
    marked = {"required": True}
    flat = flatten(record(a=record(b=record(c=TEXT | marked) | marked) | marked))
    assert (flat["properties"], flat["required"]) == ({"a.b.c": TEXT}, ["a.b.c"])


def test_references_are_followed_until_they_cycle():
    link = {"anyOf": [{"$ref": "#/$defs/Node"}, {"type": "null"}]}
    schema = record(a=record(node=link)) | {"$defs": {"Node": record(value=TEXT, next=link)}}
    flat = flatten(schema)
    assert flat["properties"] == {"a.node.value": TEXT, "a.node.next": link}
    assert flat["$defs"] == schema["$defs"]


def test_definitions_that_multiply_stay_bounded():
    levels = {str(n): record(**{k: {"$ref": f"#/$defs/{n + 1}"} for k in "ab"}) for n in range(60)}
    assert len(flatten(levels["0"] | {"$defs": levels})["properties"]) < 1000


KEYS = st.sampled_from(["properties", "required", "$ref", "anyOf", "a", "a.a", "description"])
ODD = st.dictionaries(
    KEYS,
    st.recursive(
        st.sampled_from([None, True, 1, "#", "#/a", "#/properties/a", "a"]),
        lambda inner: st.dictionaries(KEYS, inner) | st.lists(inner, max_size=2),
    ),
)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(ODD, ODD)
def test_odd_schemas_neither_crash_nor_are_changed(odd, arguments):
    schema = record(a=odd, b=record(c=record(d=TEXT)))
    before = json.dumps([schema, arguments])
    assert "b.c.d" in flatten(schema)["properties"]
    assert nest({"b.c.d": 1} | arguments, schema)["b"] == {"c": {"d": 1}}
    nest(arguments, flatten(odd))
    assert json.dumps([schema, arguments]) == before
