"""What is kept of a run, and for how long."""

import shutil

import pytest

import reasonix_nb as rx
from reasonix_nb.lab import Say
from reasonix_nb.llm.endpoint import store_key
from reasonix_nb.verification.retention import kept_runs
from reasonix_nb.verification.scratch import remove_abandoned, scratch_folder
from tests.support import verify, write, write_notebook

SECRET = "made-up\\Zq7'vK29xLm4"


def kept(project):
    return list(kept_runs(project.cache))


@pytest.mark.parametrize(
    "code",
    [
        "password = 'Zq7vK29xLm4'[::-1]",
        "import os; x = os.environ['DB_PASSWORD'].encode().hex()",
        "import os; x = str(dict(os.environ)).upper().count('A')",
        "import config; x = config.password.upper()",
        "x = open('.env').read().upper()",
        "x = open('notes').read()",
        "print(open('notes').read())",
        "x = open('notes', 'rb').read()",
        "import numpy; x = numpy.array([open('notes').read()] * 2000)",
        "open('out', 'w').write(open('notes').read())",
    ],
)
def test_a_run_that_may_hold_a_known_secret_is_not_kept(project, monkeypatch, code):
    monkeypatch.setenv("DB_PASSWORD", SECRET)
    (project.folder / "notes").write_text(SECRET)
    (project.folder / "config.py").write_text("password = 'Hh83kdl20Pq'")
    (project.folder / ".env").write_text("API_KEY=Hh83kdl20Pq\n")
    assert project.check(code).original.error == ""
    assert not kept(project)


def test_nor_is_one_that_holds_a_stored_key(project, home):
    store_key(home, "https://example.org", SECRET)
    (project.folder / "notes").write_text(SECRET)
    assert project.check("x = open('notes').read()").verdict == "same"
    assert not kept(project)


def test_a_secret_that_the_run_never_met_does_not_stop_it_being_kept(project, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", SECRET)
    project.check("import pandas; x = pandas.Series([1])")
    assert len(kept(project)) == 1


def test_a_changed_original_removes_the_runs_of_that_notebook_alone(project):
    project.check("x = 1", notebook=project.folder / "other.ipynb")
    [other] = kept(project)
    project.check("x = 1", notebook=project.folder / "a.ipynb")
    project.check("1 / 0", notebook=project.folder / "a.ipynb")
    assert kept(project) == [other]


def test_a_run_whose_input_has_changed_is_removed(project):
    (project.folder / "data").write_text("1")
    project.check("x = open('data').read()")
    (project.folder / "data").unlink()
    project.check("x = open('data').read()")
    assert not kept(project)


def backdate(path):
    return path.rename(path.with_name(f"20200101{path.name[8:]}"))


def test_a_check_removes_the_runs_of_past_days(project):
    project.check("x = 1", notebook=project.folder / "other.ipynb")
    old = backdate(*kept(project))
    project.check("x = 1")
    assert not old.exists()


def test_so_does_any_turn(agent_on, server, home, tmp_path):
    path = write_notebook(tmp_path / "other.ipynb", "x = 1")
    rx.verify(path, path, allow_unprotected=True)
    old = backdate(*kept_runs(home / "verification"))
    server.add("Hello.")
    agent_on("y = 1").ask("Hello")
    assert not old.exists()


def test_a_conversations_runs_are_deleted_with_it(agent_on, server, home):
    server.add(Say(write("c1", "x = 2 - 1"), verify()), "Done.")
    agent_on("x = 1", allow_unprotected=True).ask("Tidy it", mode="auto")
    assert list(kept_runs(home / "verification"))
    shutil.rmtree(*(home / "conversations").iterdir())
    assert not list(home.glob("**/runs/*"))


def test_scratch_folders_are_removed_unless_a_process_holds_them(project):
    with scratch_folder(project.cache) as held:
        (abandoned := held.with_name("abandoned")).mkdir()
        (abandoned / "blobs").touch()
        remove_abandoned(project.cache)
        assert list(held.parent.iterdir()) == [held]
