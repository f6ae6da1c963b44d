"""Text that differs from run to run whatever the code does. Only the token is masked."""

import re
from collections.abc import Collection

_SPAN = r"(?:[\d.e+]+ ?(?:[nµμum]?s|min|h|d)\b ?)+"
_ALWAYS = re.compile(
    r"(?<= at 0x)[0-9a-fA-F]{6,}(?=[>,;])"
    rf"|(?<=^CPU times: )(?:user {_SPAN}, sys: {_SPAN}, )?total: {_SPAN}"
    rf"|(?<=^Wall time: ){_SPAN}"
    rf"|^{_SPAN}(?:±|\+-) {_SPAN}per loop \(mean .{{1,2}} std\. dev\. of \d+ runs?, [\d,]+ loops?",
    re.MULTILINE,
)
_SLOW_RUN = re.compile(r"The slowest run took [\d.]+ times longer than the fastest\..*cached\.\n")
_BY_LABEL = {
    # Each applies only to text that holds its key, so that a user's own `Time:` is compared.
    "Dep. Variable:": re.compile(
        r"(\b(?:Date|Time):(?:\s{3}|</th>\s*<td>))\s*(?:\w{3}, \d\d \w{3} \d{4}|\d\d:\d\d:\d\d)"
    ),
    "Dependent Variable:": re.compile(r"(\bDate:\s)\s*\d{4}-\d\d-\d\d \d\d:\d\d"),
    "[CV": re.compile(r"^(\[CV.*total time=) *[\d.]+(?:s|min)", re.MULTILINE),
    "[Parallel(": re.compile(r"^(\[Parallel\(.*\| elapsed:) *[\d.]+(?:s|min)", re.MULTILINE),
}
_TIMINGS = (
    {"fit_time", "score_time"},
    {"mean_fit_time", "std_fit_time", "mean_score_time", "std_score_time"},
    {"refit_time_"},
)


def mask(text: str) -> str:
    for key, pattern in _BY_LABEL.items():
        if key in text:
            text = pattern.sub(r"\1…", text)
    return _ALWAYS.sub("…", _SLOW_RUN.sub("", text))


def timings(names: Collection[object]) -> set[str]:
    """scikit-learn's timings among these keys, columns or attributes."""
    return {name for group in _TIMINGS if all(name in names for name in group) for name in group}
