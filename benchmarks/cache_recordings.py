"""How often the cache model predicts a hit count that DeepSeek really reported.

    python benchmarks/cache_recordings.py usage_series.csv

The rows hold only counts. So each pair of consecutive requests is replayed, on an empty cache,
as if the second began with all of the first and its reply.
"""

import csv
import sys
from array import array
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path

from reasonix_nb.cache_model.cache import PrefixCache
from reasonix_nb.settings import FLASH, PRO

# Pro is the model that still follows V4's rules.
MODELS = {"v4": PRO, "v4.1": FLASH}


def predict(earlier: dict[str, str], later: dict[str, str]) -> int:
    def text(start: int, end: int) -> bytes:
        return array("I", range(start, end)).tobytes()

    cache, body = PrefixCache(), {"model": MODELS[later["generation"]]}
    asked = int(earlier["prompt_tokens"])
    answered = asked + int(earlier["completion_tokens"] or 0)
    cache.serve(body, text(0, asked), text(asked, answered), at=0)
    return cache.serve(body, text(0, int(later["prompt_tokens"])), b"", at=1)


def score(path: Path) -> dict[str, Counter[str]]:
    scores: dict[str, Counter[str]] = defaultdict(Counter)
    with path.open(encoding="utf-8", newline="") as file:
        for earlier, later in pairwise(csv.DictReader(file)):
            if (
                earlier["series"] != later["series"]
                or int(later["step"]) != int(earlier["step"]) + 1
            ):
                continue
            predicted, recorded = predict(earlier, later), int(later["hit_tokens"])
            without_reply = predict(earlier | {"completion_tokens": "0"}, later)
            verdict = {without_reply: "only the prompt hit", predicted: "exact"}.get(
                recorded, "other"
            )
            scores[later["generation"]].update({"pairs": 1, verdict: 1})
            scores[later["generation"]].update({"predicted": predicted, "recorded": recorded})
    return scores


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    for generation, tally in score(Path(sys.argv[1])).items():
        print(
            f"{generation}: {tally['exact']} of {tally['pairs']} pairs exact "
            f"({tally['exact'] / tally['pairs']:.0%}); only the prompt hit in "
            f"{tally['only the prompt hit']}; other {tally['other']}; "
            f"hit tokens predicted {tally['predicted']:,}, recorded {tally['recorded']:,}"
        )
