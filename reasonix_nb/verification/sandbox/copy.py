"""A real copy of the project. It stops writes by relative paths and nothing else."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from reasonix_nb.errors import ReasonixError
from reasonix_nb.verification.record import CHANNEL_VARIABLE, Layout
from reasonix_nb.verification.sandbox.protocol import Launch

MAX_BYTES = 2 * 2**30
MAX_FILES = 50_000

_LEFT_OUT = {".git", ".hg", ".ipynb_checkpoints", ".tox", "__pycache__", "node_modules"}
_UP = re.compile(r"""(?<![\w.])((?:\.\.(?:[/\\]+|['"]\s*[,/]\s*['"]))+)([^/\\'"\n]*)""")
_UP_ALONE = re.compile(r"""['"\s]\.\.['"]|cd \.\.|\bpardir\b|\.parent\b|dirname\(""")


class TooLarge(ReasonixError):
    pass


class Copy:
    """The fallback sandbox: each run gets its own copy of the project."""

    name = "a copy of the folder; absolute paths, databases and the network were not protected"

    def __init__(
        self, folder: Path, cache: Path, code: Iterable[str], heartbeat: Callable[[], None]
    ) -> None:
        """Looks at what there is to copy, and raises TooLarge as soon as it is too much."""
        self._folder, self._cache, self._heartbeat = folder, cache, heartbeat
        self.roots = _roots(folder, [*code, *_modules_in(folder)])
        self.left_out: list[Path] = []
        self._folders: list[Path] = []
        self._files: list[Path] = []
        self._links: dict[Path, Path] = {}
        self._bytes = 0
        for root in self.roots:
            self._scan(root, ())

    def _scan(self, path: Path, within: tuple[Path, ...]) -> None:
        """A link that leads out of the copy is replaced by what it leads to."""
        self._heartbeat()
        is_link = path.is_symlink()
        real = within[-1] / path.name if within and not is_link else Path(os.path.realpath(path))
        inside = is_link and any(real.is_relative_to(root) for root in self.roots)
        if inside or real in within:
            self._links[path] = real if inside else path.parents[within[::-1].index(real)]
        elif not os.access(path, os.R_OK):
            return
        elif path.is_file():
            self._files.append(path)
            self._bytes += path.stat().st_size
        elif path.is_dir() and path != self._folder and self._is_excluded(path):
            self.left_out.append(path)
        elif path.is_dir():
            self._folders.append(path)
            for child in path.iterdir():
                self._scan(child, (*within, real))
        if self._bytes > MAX_BYTES or len(self._files) + len(self._folders) > MAX_FILES:
            raise TooLarge(
                f"the files to copy from {', '.join(map(str, self.roots))} pass the limit of "
                f"{MAX_BYTES / 2**30:g} GB or {MAX_FILES:,} files. Move the notebook and its data "
                "to a smaller folder, or use Linux with bubblewrap 0.11, which copies nothing"
            )

    def _is_excluded(self, folder: Path) -> bool:
        is_environment = (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").exists()
        return is_environment or folder.name in _LEFT_OUT or folder == self._cache

    def make(self, tree: Path, heartbeat: Callable[[], None]) -> Layout:
        """Each path keeps its whole length under `tree`, so that no `..` leads out of it."""
        anchor = self._folder.anchor.rstrip(os.sep)
        layout = Layout("", {}, (str(tree), anchor), [str(root) for root in self.roots])

        def own(path: Path) -> Path:
            return Path(layout.own(str(path)))

        for folder in (*(root.parent for root in self.roots), *self._folders):
            own(folder).mkdir(parents=True, exist_ok=True)
        for file in self._files:
            with file.open("rb") as source, own(file).open("wb") as target:
                while chunk := source.read(8 * 2**20):
                    target.write(chunk)
                    heartbeat()
            shutil.copystat(file, own(file))
        for link, goal in self._links.items():
            own(link).symlink_to(os.path.relpath(goal, link.parent), goal.is_dir())
        layout.folder, layout.written = str(own(self._folder)), {str(tree): str(tree)}
        return layout

    def launch(self, scratch: Path, heartbeat: Callable[[], None]) -> Launch:
        layout = self.make(scratch / "tree", heartbeat)
        temporary = Path(layout.own(os.path.splitdrive(tempfile.gettempdir())[1]))
        temporary.mkdir(parents=True, exist_ok=True)
        variables = {CHANNEL_VARIABLE: str(scratch), "TMPDIR": str(temporary), "PWD": layout.folder}
        return Launch([], variables, layout)


def _modules_in(folder: Path) -> list[str]:
    modules = [path for path in folder.glob("*.py") if path.is_file() and os.access(path, os.R_OK)]
    return [path.read_text(errors="replace") for path in modules if path.stat().st_size < 2**20]


def _roots(folder: Path, code: list[str]) -> list[Path]:
    """The notebook's folder, and whatever its code names above it."""

    def above(levels: int) -> Path:
        return folder.parents[min(levels, len(folder.parents)) - 1] if folder.parents else folder

    wanted = {folder}
    for text in code:
        for dots, name in _UP.findall(text):
            top = above(dots.count(".."))
            if re.search(r"[{*?%$]|^\.*$", name):
                wanted.add(top)
            else:
                # In a shell command the name ends at a space.
                wanted |= {top / n for n in (name, *name.split()[:1]) if os.path.lexists(top / n)}
        for line in _UP.sub("", text).splitlines():
            if levels := len(_UP_ALONE.findall(line)):
                wanted.add(above(levels))
        wanted |= {above(int(n) + 1) for n in re.findall(r"\.parents\[(\d+)\]", text)}
    return sorted(path for path in wanted if not wanted & set(path.parents))
