"""Text that differs from run to run whatever the code does. Only the token is masked."""

import re

_SPAN = r"(?:[\d.e+]+ ?(?:[nµμum]?s|min|h|d)\b ?)+"
_ALWAYS = re.compile(
    r"(?<= at 0x)[0-9a-fA-F]{6,}(?=[>,;])"
    rf"|(?<=^CPU times: )(?:user {_SPAN}, sys: {_SPAN}, )?total: {_SPAN}"
    r"|(?<=<ipython-input-)\d+-[0-9a-f]+(?=>)"
    r"|(?<=^Ran \d test in )[\d.]+s|(?<= tests in )[\d.]+s$"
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
    "CPU times: ": re.compile(rf"^(CPU times: .*\nWall time: ){_SPAN}", re.MULTILINE),
    "[CV": re.compile(r"^(\[CV.*total time=) *[\d.]+(?:s|min)", re.MULTILINE),
    "[Parallel(": re.compile(r"^(\[Parallel\(.*\| elapsed:) *[\d.]+(?:s|min)", re.MULTILINE),
}
# tqdm redraws its bar after a carriage return, as often as time allows.
_PROGRESS_BAR = re.compile(r"\r[^\r\n]*\[(?:\d+:)+\d\d[<,][^\r\n]*|\r +\r|\r?\x1b\[A")
_STDERR_NOISE = re.compile(
    r"^(?:\x1b\[\d+m|\[|[IWEF]\d{4} )?(?:\d{4}-\d\d-\d\d[ T])?"
    r"\d\d:\d\d:\d+(?:[.,]\d+)?(?: +\d+(?= \S+:\d+\]))?"
    r'|^[ |]*File ".*", line \d+.*(?:\n[ |]*    .*)*'
    r"|^.*:\d+: \w*Warning: .*(?:\n  .*)?|^Matplotlib is building the font cache.*",
    re.MULTILINE,
)
_TIMING_LINE = re.compile(r"CPU times: …|Wall time: …|….* each\)")


def mask(text: str) -> str:
    for key, pattern in _BY_LABEL.items():
        if key in text:
            text = pattern.sub(r"\1…", text)
    return _ALWAYS.sub("…", _SLOW_RUN.sub("", _PROGRESS_BAR.sub("", text)))


def mask_stderr(text: str) -> str:
    """Also without the times of log lines, the frames of tracebacks, and workers' warnings."""
    return _STDERR_NOISE.sub(lambda found: "\n" * found[0].count("\n"), mask(text))


def is_timing(line: str) -> bool:
    """For a masked line: whether `%time` or `%timeit` printed it."""
    return bool(_TIMING_LINE.fullmatch(line))
