"""A turn's events as a transcript keeps them: streamed pieces joined, retracted ones gone."""

from collections.abc import Iterable

from reasonix_nb.events import (
    Checklist,
    Event,
    Progress,
    Replied,
    Retracted,
    Said,
    Thought,
    Verified,
)


class EventBuffer:
    def __init__(self, events: Iterable[Event] = ()) -> None:
        self._entries: list[tuple[Event, list[str]]] = []
        for event in events:
            self.add(event)

    def __len__(self) -> int:
        return len(self._entries)

    def __getitem__(self, index: int) -> Event:
        event, pieces = self._entries[index]
        if isinstance(event, Thought | Said):
            pieces[:] = ["".join(pieces)]
            return type(event)(pieces[0])
        return event

    @property
    def events(self) -> tuple[Event, ...]:
        return tuple(self[index] for index in range(len(self)))

    def add(self, event: Event) -> int:
        """Returns the index of the first entry that changed."""
        entries = self._entries
        if isinstance(event, Thought | Said):
            if not entries or type(entries[-1][0]) is not type(event):
                entries.append((event, []))
            entries[-1][1].append(event.text)
            return len(entries) - 1
        if isinstance(event, Checklist | Verified):
            for index in reversed(range(len(entries))):
                if _replaces(event, entries[index][0]):
                    entries[index] = event, []
                    return index
        if isinstance(event, Retracted):
            # With no reason, only the answer's wording is being replaced.
            while entries and isinstance(entries[-1][0], Thought | Said if event.reason else Said):
                entries.pop()
        changed = len(entries)
        if not isinstance(event, Progress | Replied) and event != Retracted(""):
            entries.append((event, []))
        return changed


def _replaces(event: Checklist | Verified, earlier: Event) -> bool:
    if isinstance(event, Checklist):
        return isinstance(earlier, Checklist) and earlier.title == event.title
    return event.lapsed and isinstance(earlier, Verified) and earlier.digest == event.digest
