import json

from benchmarks.cache_recordings import score
from reasonix_nb import lab

HEAD = "series,generation,step,prompt_tokens,hit_tokens,completion_tokens\n"


def test_pairs_are_scored_within_a_series(tmp_path):
    rows = "a,v4,0,300,0,100\na,v4,1,500,384,200\na,v4,2,800,384,9\nb,v4,0,900,0,9\n"
    (tmp_path / "usage.csv").write_text(HEAD + rows)
    tally = score(tmp_path / "usage.csv")["v4"]
    assert (tally["pairs"], tally["exact"], tally["only the prompt hit"]) == (2, 1, 1)


def test_the_model_predicts_recorded_hits_as_often_as_the_docs_say(test_data):
    scores = score(test_data / "recordings/deepseek/usage_series.csv")
    assert {name: (s["exact"], s["pairs"]) for name, s in scores.items()} == {
        "v4": (98, 134),
        "v4.1": (9, 9),
    }


def test_prompt_counts_equal_those_that_deepseek_reported(test_data):
    recorded = json.loads((test_data / "recordings/deepseek/10_json_v41_flash.json").read_text())
    table = lab.analyze([exchange["request"] for exchange in recorded]).requests
    reported = [json.loads(exchange["body"])["usage"]["prompt_tokens"] for exchange in recorded]
    assert list(table.prompt_tokens) == reported


def test_a_recorded_cache_miss_is_attributed_to_changed_tools(test_data):
    path = test_data / "recordings/deepseek/06_json_tools_changed_cache_reset.json"
    breaks = lab.analyze([exchange["request"] for exchange in json.loads(path.read_text())]).breaks
    assert breaks.cause.to_dict() == {0: "cold start", 1: "changed tool"}
