"""A notebook whose inputs are in text files, and whose outputs are in an .ipynb file if any."""

import dataclasses
import shlex
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jupytext
from jupytext.combine import combine_inputs_with_outputs
from jupytext.config import load_jupytext_config, notebook_formats, preferred_format
from jupytext.formats import long_form_one_format
from jupytext.paired_paths import InconsistentPath, find_base_path_and_format, paired_paths
from msgspec.structs import replace

from reasonix_nb.errors import ReasonixError
from reasonix_nb.notebook.cells import Cell
from reasonix_nb.notebook.ipynb.parse import GENERATED_ID_PREFIX
from reasonix_nb.notebook.ipynb.snapshot import Ipynb
from reasonix_nb.notebook.snapshot import Snapshot, inputs, read
from reasonix_nb.notebook.text.detect import text_suffix
from reasonix_nb.notebook.text.file import TextFile, TextFormat, jupytext_errors, to_node


@dataclass(frozen=True)
class Pair:
    """The `Snapshot` of a text notebook, paired or not."""

    files: dict[Path, str | None]
    texts: list[TextFile]
    """Newest first. That one has the inputs."""
    ipynb: Ipynb | None
    cells: list[Cell]
    metadata: dict[str, Any]
    has_diverged: bool = False
    """The .ipynb file is the newer one, with other inputs. Either may hold the user's work."""

    def edited(self, cells: Sequence[Cell]) -> "Pair":
        if list(cells) == self.cells:
            return self
        if self.ipynb and self.has_diverged:
            text = self.texts[0].format.path
            raise ReasonixError(
                f"Nothing was written: {self.ipynb.path} is newer than its pair {text}, and their "
                f"cells differ. Run `jupytext --sync {shlex.quote(str(self.ipynb.path))}` to keep "
                f"the first, or save {text.name} again to keep the second."
            )
        texts = [self._edited_text(text, cells) for text in self.texts]
        files: dict[Path, str | None] = {text.format.path: text.content for text in texts}
        if not self.ipynb:
            return _combined(files, texts, None, cells)
        # Last, so that after a kill between two files the text is both newer and right.
        ipynb = self.ipynb.edited(cells)
        return _combined(files | ipynb.files, texts, ipynb, ipynb.cells)

    def exported(self, cells: Sequence[Cell], to: Path) -> Snapshot:
        for text in self.texts:
            if text.format.path.suffix == to.suffix:
                copy = self._edited_text(text, cells)
                return _combined({to: copy.content}, [copy], None, cells)
        return (self.ipynb or _empty_ipynb(to, self.metadata)).exported(cells, to)

    def _edited_text(self, text: TextFile, cells: Sequence[Cell]) -> TextFile:
        if inputs(text.cells) == inputs(self.cells):
            # With the same ids and metadata on both sides, only the edit makes a difference.
            text = dataclasses.replace(text, cells=self.cells)
        own = dict(text.metadata.get("jupytext", {}))
        # Without a header jupytext infers this filter from the cells that are there now, and
        # undo would bring a cell back without its tags.
        own.pop("cell_metadata_filter", None)
        if self.ipynb and (chosen := self.metadata.get("jupytext", {}).get("cell_metadata_filter")):
            own["cell_metadata_filter"] = chosen
        view = dataclasses.replace(text, metadata={**text.metadata, "jupytext": own})
        # In a pair, the spacing must be what jupytext makes of the .ipynb file.
        return view.edited(cells, keep_spacing=not self.ipynb)


def load(path: Path, target: Ipynb | str, previous: Snapshot | None, follow: bool) -> Snapshot:
    """The notebook at `path`, which holds `target`, with its pair if `follow`."""
    with jupytext_errors(path):
        config = load_jupytext_config(str(path.absolute()))
        preferred = config.preferred_jupytext_formats_read if config else ""
        options = long_form_one_format(preferred_format(text_suffix(path) or ".ipynb", preferred))
    own = target if isinstance(target, Ipynb) else TextFormat(path, options, config).parse(target)
    # To jupytext a file such as n.rmd is no notebook, so it has no pair.
    can_pair = follow and path.suffix == options["extension"]
    formats = _paired_formats(path, own.metadata, config) if can_pair else []
    if len(formats) > 1:
        return _load_pair(formats, own, previous)
    if isinstance(own, Ipynb):
        return own
    # With no file to keep them in, outputs last for as long as the notebook is open.
    return _combined({path: own.content}, [own], None, previous.cells if previous else [])


def _paired_formats(path: Path, metadata: dict[str, Any], config: Any) -> list[TextFormat]:
    name = str(path.absolute())
    with jupytext_errors(path):
        formats = notebook_formats(to_node([], metadata), config, name)
        try:
            _, own = find_base_path_and_format(name, formats)
        except InconsistentPath:
            return []  # Moved out of its paired folder, which jupytext takes as unpairing it.
        found = paired_paths(name, own, formats)
    if any(options.get("format_name") == "marimo" for _, options in found):
        raise ReasonixError(
            f"{path} is paired with a marimo notebook, which Reasonix does not read or write. "
            "Work on an unpaired copy."
        )
    return [TextFormat(path if at == name else Path(at), options, config) for at, options in found]


def _load_pair(formats: list[TextFormat], own: Ipynb | TextFile, previous: Snapshot | None) -> Pair:
    notebooks = [each.path for each in formats if each.options["extension"] == ".ipynb"]
    if len(notebooks) > 1:
        raise ReasonixError(f"{notebooks[0]} is paired with another .ipynb file. Keep only one.")
    known = own.files if isinstance(own, Ipynb) else {own.format.path: own.content}
    files = {each.path: known.get(each.path) or read(each.path) for each in formats}
    times = {path: path.stat().st_mtime_ns for path in files if files[path] is not None}
    text_formats = [each for each in formats if each.path not in notebooks]
    text_formats.sort(key=lambda each: -times.get(each.path, 0))
    ipynb = own if isinstance(own, Ipynb) else None
    if notebooks and not ipynb and (content := files[notebooks[0]]) is not None:
        ipynb = Ipynb.of(notebooks[0], content, getattr(previous, "ipynb", None))

    # A file that is missing is made from the others, and appears with the first write.
    texts: list[TextFile] = []
    for each in text_formats:
        if (content := files[each.path]) is not None:
            texts.append(each.parse(content))
        else:
            texts.append(_converted(texts[0] if texts else own, each))
    newest = texts[0]
    if notebooks and not ipynb:
        ipynb = _empty_ipynb(notebooks[0], newest.metadata)
    ordered = {path: files[path] for path in (*(each.path for each in text_formats), *notebooks)}
    if not ipynb:
        return _combined(ordered, texts, None, previous.cells if previous else [])
    is_newer = newest.format.path in times and times.get(ipynb.path, 0) > times[newest.format.path]
    if is_newer and _inputs_and_tags(newest) not in (
        _inputs_and_tags(ipynb),
        _inputs_and_tags(_converted(ipynb, newest.format)),
    ):
        return Pair(ordered, texts, ipynb, ipynb.cells, ipynb.metadata, has_diverged=True)
    return _combined(ordered, texts, ipynb, ipynb.cells)


def _inputs_and_tags(file: Ipynb | TextFile) -> list[tuple[str, str, tuple[str, ...]]]:
    return [(cell.kind, cell.source, cell.tags) for cell in file.cells]


def _converted(source: Ipynb | TextFile, to: TextFormat) -> TextFile:
    return to.parse_text(to.serialize(to_node(source.cells, source.metadata)))


def _empty_ipynb(path: Path, metadata: dict[str, Any]) -> Ipynb:
    with jupytext_errors(path):
        text = jupytext.writes(to_node([], metadata), "ipynb") + "\n"
    return Ipynb.of(path, text.encode().decode("latin-1"))


def _combined(
    files: dict[Path, str | None], texts: list[TextFile], ipynb: Ipynb | None, ran: Sequence[Cell]
) -> Pair:
    """The newest text's cells, with the ids and outputs of the matching cells in `ran`."""
    text = texts[0]
    if not ipynb:
        ran = [replace(cell, id=_generated(cell.id), extra={}) for cell in ran]
    with jupytext_errors(text.format.path):
        notebook = combine_inputs_with_outputs(
            deepcopy(text.notebook),
            to_node(ran, (ipynb or text).metadata),
            text.format.options,
        )
    by_id = {cell.id: cell for cell in ran}
    cells = []
    for cell, node in zip(text.cells, notebook.cells, strict=True):
        match = by_id.get(node.id) or replace(cell, id=_unused(cell.id, by_id))
        extra = match.extra | {"metadata": node.metadata}
        if not node.metadata and "metadata" not in match.extra:
            del extra["metadata"]
        cells.append(replace(match, source=cell.source, extra=extra))
    return Pair(files, texts, ipynb, cells, notebook.metadata)


def _generated(cell_id: str) -> str:
    """A text file stores no ids, so no later process may rely on this one."""
    return GENERATED_ID_PREFIX + cell_id.removeprefix(GENERATED_ID_PREFIX)


def _unused(cell_id: str, taken: dict[str, Cell]) -> str:
    while cell_id in taken:
        cell_id += "+"
    return cell_id
