"""The journal as DataFrames. What is unknown is NA, never 0."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import pandas as pd

from reasonix_nb.cache_model.segments import segment_rows
from reasonix_nb.editing.history import History
from reasonix_nb.editing.workspace import Workspace
from reasonix_nb.events import Repaired
from reasonix_nb.store import ledger
from reasonix_nb.store.conversation import Conversation
from reasonix_nb.store.records import Requested

_TOKENS = ("prompt_tokens", "hit_tokens", "miss_tokens", "output_tokens", "reasoning_tokens")
_FLOATS = ("cost", "saved", "seconds", "hit_rate")


def usage(conversation: Conversation, currency: str) -> pd.DataFrame:
    rows = (
        (
            request.turn,
            request.purpose,
            request.options["model"],
            *(getattr(request.attempt.usage, name, None) for name in _TOKENS),
            request.cost.get(currency),
            request.saved.get(currency),
            request.attempt.seconds,
            request.miss_reason + ("" if request.attempt.usage else "; usage not reported"),
        )
        for request in conversation.requests
    )
    columns = ("turn", "purpose", "model", *_TOKENS, "cost", "saved", "seconds", "miss_reason")
    return _frame(rows, columns, currency)


def stats(conversation: Conversation, currency: str) -> pd.DataFrame:
    by_turn: dict[int, list[Requested]] = defaultdict(list)
    for request in conversation.requests:
        by_turn[request.turn].append(request)
    rows = []
    for turn in conversation.turns:
        requests, closed = by_turn[turn.number], conversation.closed.get(turn.number)
        sums = ledger.totals(requests, currency)
        repairs = sum(isinstance(event, Repaired) for event in closed.events) if closed else 0
        outcome = (closed.status, closed.verdict) if closed else ("running", None)
        tokens = sums.prompt_tokens, sums.hit_tokens, sums.output_tokens, sums.hit_rate
        bill = sums.cost, sums.saved, sum(request.attempt.seconds for request in requests)
        head = turn.number, _short(turn.prompt), turn.mode
        rows.append((*head, *outcome, sums.requests, *tokens, *bill, repairs))
    columns = (
        *("turn", "prompt", "mode", "status", "verdict", "requests"),
        *("prompt_tokens", "hit_tokens", "output_tokens", "hit_rate"),
        *("cost", "saved", "seconds", "repairs"),
    )
    return _frame(rows, columns, currency)


def prefix(conversation: Conversation, request: Requested | None) -> pd.DataFrame:
    if not request:
        return pd.DataFrame(columns=["zone", "role", "bytes", "tokens", "digest", "cached", "text"])
    used, body = request.attempt.usage, conversation.body(request)
    counts = (used.hit_tokens, used.prompt_tokens) if used else (None, None)
    return pd.DataFrame(segment_rows(body, *counts))


def checkpoints(workspace: Workspace) -> pd.DataFrame:
    conversation = workspace.conversation
    cells = workspace.cells() if conversation.checkpoints else []
    history, rows = History(workspace, cells), []
    for turn, checkpoint in sorted(history.checkpoints.items()):
        counts = sum((Counter(step.changes) for step in checkpoint.applies), Counter[str]())
        changes = ", ".join(f"{count} {action}" for action, count in sorted(counts.items()))
        since = [key for key, state in history.edits(turn).items() if state == "changed"]
        prompt, state = _short(conversation.turns[turn - 1].prompt), history.state(turn)
        changed = ", ".join(workspace.labels(since, cells) if since else ())
        rows.append((turn, _time(checkpoint.at), prompt, changes, state, changed))
    return _frame(rows, ("turn", "time", "prompt", "changes", "state", "changed_since"))


def conversations(listed: Iterable[Conversation], currency: str, current: str = "") -> pd.DataFrame:
    rows = []
    for each in listed:
        sums = ledger.totals(each.requests, currency)
        began = (
            (_time(each.turns[0].at), _short(each.turns[0].prompt)) if each.turns else (None, "")
        )
        amounts = len(each.turns), sums.requests, sums.hit_rate, sums.cost, sums.saved
        rows.append((each.id, *began, *amounts, each.id == current))
    columns = ("id", "started", "first_prompt", "turns", "requests", "hit_rate", "cost", "saved")
    return _frame(rows, (*columns, "current"), currency)


def settings(values: Mapping[str, Any]) -> pd.DataFrame:
    return _frame(values.items(), ("setting", "value")).set_index("setting")


def _frame(
    rows: Iterable[Sequence[Any]], columns: Sequence[str], currency: str = ""
) -> pd.DataFrame:
    frame = pd.DataFrame(list(rows), columns=list(columns))
    kinds = dict.fromkeys(_TOKENS, "Int64") | dict.fromkeys(_FLOATS, "float64")
    frame = frame.astype({name: kind for name, kind in kinds.items() if name in frame})
    if currency:
        frame.attrs["currency"] = currency
    return frame


def _short(prompt: str) -> str:
    line = " ".join(prompt[:400].split())
    return line if len(line) <= 60 else line[:59] + "…"


def _time(at: float) -> datetime:
    return datetime.fromtimestamp(int(at), UTC)
