"""Recall at 5 of project search, beside keywords alone and embeddings alone.

Usage: python benchmarks/search_recall.py CORPUS
"""

import sys
import tempfile
import time
import tomllib
from contextlib import closing
from pathlib import Path

from reasonix_nb.settings import load
from reasonix_nb.tools.capabilities.files.reading import numbered
from reasonix_nb.tools.capabilities.search import embeddings, passages
from reasonix_nb.tools.capabilities.search.index import Index, Source, fuse_rankings


def main(corpus: Path) -> None:
    labels = tomllib.loads(Path(__file__).with_name("search_questions.toml").read_text("utf-8"))
    embed = embeddings.load(load().embedding_model, lambda: print("Downloading the model"))
    sources = {
        path.stem: Source("1", lambda path=path: passages.of_cells(numbered(path)))
        for path in sorted(corpus.rglob("*.ipynb"))
    }
    shares: dict[str, list[float]] = {"keywords": [], "embeddings": [], "both": []}
    with tempfile.TemporaryDirectory() as folder, closing(Index(Path(folder, "index"))) as index:
        started = time.perf_counter()
        list(index.update(sources))
        *_, (_, embedded) = index.embed_new(embed)
        seconds = time.perf_counter() - started
        print(f"{len(sources)} notebooks, {embedded} distinct passages, indexed in {seconds:.0f} s")
        started = time.perf_counter()
        for notebook, questions in labels.items():
            for question, positions in questions.items():
                wanted = {(notebook, f"c{position}") for position in positions}
                words, meaning = (
                    index.keyword_search(question),
                    index.semantic_search(question, embed),
                )
                for name, hits in zip(
                    shares, (words, meaning, fuse_rankings(words, meaning)), strict=True
                ):
                    found = wanted & {(hit.file, hit.place) for hit in hits[:5]}
                    shares[name].append(len(found) / len(wanted))
        print(f"{(time.perf_counter() - started) / len(shares['both']) * 1000:.0f} ms a question")
    for name, each in shares.items():
        answered = sum(share > 0 for share in each)
        print(f"{name:11} recall@5 {sum(each) / len(each):.2f}, answered {answered}/{len(each)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
