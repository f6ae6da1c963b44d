import os
import sys
import zlib
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from reasonix_nb.events import Progress
from reasonix_nb.tools.capabilities.search import passages
from reasonix_nb.tools.capabilities.search.index import Index, Source
from tests.capabilities.helpers import notices, put
from tests.support import set_source, write_notebook

MODEL = "Xenova/all-MiniLM-L6-v2"
REAL_CACHE = os.environ.get("HF_HOME", str(Path.home() / ".cache/huggingface"))


class Trigrams:
    """Stands in for the model, and remembers what it was given."""

    def __init__(self):
        self.texts = []

    def __call__(self, texts):
        self.texts += texts
        vectors = np.zeros((len(texts), 256), np.float32)
        for vector, text in zip(vectors, texts, strict=True):
            for at in range(len(text)):
                vector[zlib.crc32(text[at : at + 3].encode()) % 256] += 1
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def sources(**texts):
    return {name: Source(t, lambda t=t: passages.of_text(t)) for name, t in texts.items()}


def test_finds_cells_and_source_and_follows_changes(agent_in, project):
    write_notebook(project / "other.ipynb", "md:# Cleaning", "df = df.dropna()", "md:销售数据")
    put(project / "lib/io.py", "def loadCustomerTable():\n    pass\n")
    put(project / "broken.ipynb", "{")
    agent = agent_in("plot(prices)")
    assert "[other.ipynb c2]\ndf = df.dropna()" in agent.use("search", query="cleaned")
    assert agent.use("search", query="customers").startswith("[lib/io.py lines 1-")
    assert agent.use("search", query="销售").startswith("[other.ipynb c3]")
    assert agent.use("search", query="customers", path="other.ipynb") == "Not found."
    set_source(agent.path, 0, "plot(volumes)")
    (project / "lib/io.py").unlink()
    assert agent.use("search", query="volume customer") == "[open.ipynb c1]\nplot(volumes)"
    assert agent.use("search", query='" NEAR( * -') == agent.use("search", query="?")


def test_progress_is_drawn_only_for_what_changed(agent_in, project):
    for number in range(4):
        put(project / f"{number}.py", f"n = {number}")
    agent, events = agent_in(), []
    with agent.watched(events.append):
        agent.use("search", query="n")
        put(project / "2.py", "n = 22")
        agent.use("search", query="n")
    bars = [e.text for e in events if isinstance(e, Progress) and "█" in e.text]
    assert [bar.split()[-1] for bar in bars] == ["1/5", "2/5", "3/5", "4/5", "5/5", "1/1"]


def test_only_new_passages_are_embedded_and_a_stop_loses_nothing(tmp_path):
    embed, texts = Trigrams(), {f"f{n}": f"value number {n}" for n in range(40)}
    with closing(Index(tmp_path / "index")) as index:
        list(index.update(sources(**texts)))
        next(index.embed_new(embed))
    with closing(Index(tmp_path / "index")) as index:
        list(index.update(sources(**texts, moved=texts.pop("f0"), new="temperature")))
        list(index.embed_new(embed))
        assert len(embed.texts) == len(set(embed.texts)) == 41
        assert not index.keyword_search("temperatoor")
        assert index.semantic_search("temperatoor", embed)[0].file == "new"


def test_passages_cover_a_file_in_order_and_hold_no_secret():
    text = "\n\n".join(f"def f{n}():\n    return {n}" for n in range(200))
    parts = list(passages.of_text(text))
    assert "\n".join(part.text for part in parts).split() == text.split()
    assert all(part.text.startswith("def") and len(part.text) <= 800 for part in parts)
    assert "sk-" not in next(passages.of_text("key = 'sk-" + "4f" * 16 + "'")).text


def test_without_the_extra_it_uses_keywords_and_names_the_install_command(agent_in, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastembed", None)
    agent = agent_in("prices = 1", embedding_model=MODEL)
    text = agent.use("search", query="price")
    assert text.startswith("[open.ipynb c1]") and "reasonix-nb[search]" in text
    assert "reasonix-nb[search]" in notices(agent.turn)


def test_a_model_is_not_downloaded_without_leave(agent_in, tmp_path, monkeypatch):
    pytest.importorskip("fastembed")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "empty"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    agent = agent_in(mode="code", answers=["no", "yes"], embedding_model=MODEL)
    agent.use("search", query="x")
    assert MODEL in agent.person.asked[0].question and agent.turn.status == "refused"
    assert "Cannot download" in agent.use("search", query="x")
    agent.set(embedding_model=str(tmp_path))
    assert "lacks config.json" in agent.use("search", query="x")


@pytest.mark.slow
def test_the_model_finds_a_cell_that_shares_no_word_with_the_question(agent_in, monkeypatch):
    pytest.importorskip("fastembed")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", f"{REAL_CACHE}/hub")
    cells = "plt.hist(ages)", "# Price of each car sold\ncars.cost.sum()", "import os"
    agent = agent_in(*cells, embedding_model=MODEL)
    assert agent.use("search", query="automobile revenue").startswith("[open.ipynb c2]")
