"""Likely side effects, found in a notebook's code and error messages."""

import re
from collections.abc import Iterator

from reasonix_nb.verification.record import Record
from reasonix_nb.verification.report import clip
from reasonix_nb.verification.sides import Side

_SIDE_EFFECTS = {
    "absolute path": r"""['"](?:/[\w.]|~[/\\]|[A-Za-z]:[/\\]|\\\\\w)|expanduser|Path\.home""",
    "database": r"\b(?:to_sql|write_database|create_engine|execute\w*|MongoClient|connect)\(",
    "network": r"\b(?:https?|ftp|s3|gs)://|\b(?:requests|httpx|urllib|boto3|smtplib|wandb|mlflow)\.",
    "shell command": (
        r"^\s*(?:\w+\s*=\s*)?(?:!|%%?(?:bash|sh|script|system|sx|pip|conda|run)\b)"
        r"|\bsubprocess\.|\bos\.system\("
    ),
    "deletes or moves": r"\b(?:os\.re(?:move|name|place)|unlink|rmtree|rmdir|move)\(|%rm\b",
    "writes a file": (
        r"\.to_(?:csv|excel|parquet|pickle|json|feather|hdf|netcdf|zarr)\(|\.(?:write|sink)_\w+\("
        r"|\b(?:save\w*|dump|tofile|shutil\.copy\w*)\(|%%(?:write)?file\b"
        r"""|\b(?:open|File)\(.*['"](?:[wax]|r\+)[bt+]*['"]"""
    ),
}
_NO_NETWORK = re.compile(
    r"Network is unreachable|failure in name resolution|Name or service not known"
    r"|Connection refused|[Cc]ould(?: not|n't) (?:resolve|connect|translate host|establish conn)"
    r"|Can't connect to|connection to server .* failed|NewConnectionError|unable to resolve host"
)
_REFUSED = re.compile(
    r"Read-only file system|Invalid cross-device link|Value too large for defined"
)


def side_effects(*sides: Side) -> tuple[str, ...]:
    """One line for each line of code that looks like one. A heuristic, not a proof."""
    found: dict[str, str] = {}
    for side in sides:
        places = [*(where.name() for where in side.places), *side.files]
        for place, text in zip(places, [*side.code, *side.files.values()], strict=True):
            for line in (text or "").splitlines():
                effects = [
                    name
                    for name, pattern in _SIDE_EFFECTS.items()
                    if re.search(pattern, line[:2000])
                ]
                if effects and not line.lstrip().startswith("#"):
                    entry = f"{place} ({', '.join(effects)}): {clip(line.strip())}"
                    found.setdefault(line.strip(), entry)
    return tuple(found.values())


def network_needs(record: Record) -> list[str]:
    """Compiled clients and other programs are detected only by their error messages."""
    return [*record.network, *_matching_errors(record, _NO_NETWORK)]


def refused_writes(record: Record) -> list[str]:
    return list(_matching_errors(record, _REFUSED))


def _matching_errors(record: Record, pattern: re.Pattern[str]) -> Iterator[str]:
    errors = [record.failure.error] if record.failure else []
    errors += [error.value.text for error in record.errors]
    for text in (*errors, record.stderr[-100_000:], *record.failed_commands.values()):
        yield from [clip(line, 160) for line in text.splitlines() if pattern.search(line)][:1]
