"""A path that comes to lead to another file is noticed, even if the size and date are equal."""

import os

import pytest

from reasonix_nb.verification.inputs import still_hold


def retarget(link, target):
    link.unlink()
    link.symlink_to(target)


def swap_folders(folder):
    (folder / "one").rename(folder / "old")
    (folder / "two").rename(folder / "one")


CHANGES = {
    "file": lambda folder: retarget(folder / "file", "two/data"),
    "folder/data": lambda folder: retarget(folder / "folder", "two"),
    "chain": lambda folder: retarget(folder / "file", "two/data"),
    "one/data": swap_folders,
}


@pytest.fixture
def folder(project):
    for name in ("one", "two"):
        (project.folder / name).mkdir()
        (project.folder / name / "data").write_text(name)
        os.utime(project.folder / name / "data", (10**9, 10**9))
    for link, target in {"file": "one/data", "folder": "one", "chain": "file"}.items():
        (project.folder / link).symlink_to(target)
    return project.folder


@pytest.mark.parametrize("path", CHANGES)
def test_the_verdict_lapses_and_the_kept_run_is_not_used(project, folder, sandbox, path):
    sides = f"x = open('{path}').read()", "x = 'one'"
    project.check(*sides)
    first = project.check(*sides)
    assert (first.verdict, first.cached) == ("same", True)
    CHANGES[path](folder)
    assert not still_hold(first.inputs)
    assert project.check(*sides).verdict == "changed"


@pytest.mark.parametrize("path", ["file", "folder/data", "chain"])
def test_so_it_is_when_the_link_changes_during_the_check(project, folder, path):
    pending = [CHANGES[path]]

    def progress(line):
        if line == "Comparing" and pending:
            pending.pop()(folder)

    assert not still_hold(project.check(f"x = open('{path}').read()", progress=progress).inputs)
