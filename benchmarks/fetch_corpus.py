"""Downloads the public notebooks that the cost and verification benchmarks run on (8 MB).

python benchmarks/fetch_corpus.py FOLDER
"""

import sys
import tomllib
from pathlib import Path
from urllib.parse import quote

import httpx

SOURCES = tomllib.loads(Path(__file__).with_name("corpus.toml").read_text("utf-8"))


def fetch(folder: Path, host: str = "https://raw.githubusercontent.com") -> None:
    for repository, source in SOURCES.items():
        for name, path in source["files"].items():
            url = f"{host}/{repository}/{source['commit']}/{quote(path)}"
            content = httpx.get(url, timeout=60).raise_for_status().content
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)


if __name__ == "__main__":
    fetch(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
