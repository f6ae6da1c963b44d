"""`doctor` says why bubblewrap does less than it could, and how to fix that."""

import os
import shutil

import pytest

from reasonix_nb.verification.sandbox import diagnosis

DENIED = "bwrap: setting up uid map: Permission denied"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a shell script on PATH as `bwrap`, on a host with this AppArmor setting."""

    def write(script, restricted="0"):
        (program := tmp_path / "bwrap").write_text(f"#!/bin/sh\n{script}")
        program.chmod(0o755)
        (switch := tmp_path / "switch").write_text(f"{restricted}\n")
        monkeypatch.setattr(diagnosis, "APPARMOR_SWITCH", switch)
        monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
        return program

    return write


def test_a_working_bubblewrap_has_no_limitation(project, bubblewrap):
    assert diagnosis.limitation(project.folder) == ""


def test_a_missing_one_is_to_be_installed(project, copy):
    assert "install bubblewrap" in diagnosis.limitation(project.folder)


def test_apparmor_is_named_with_a_profile_for_this_program(project, install):
    program = install(f"echo '{DENIED}' >&2; exit 1", restricted="1")
    text = diagnosis.limitation(project.folder)
    assert DENIED in text
    assert f"profile reasonix-bwrap {program} flags=(unconfined) {{ userns, }}" in text


def test_without_that_restriction_apparmor_is_not_blamed(project, install):
    install(f"echo '{DENIED}' >&2; exit 1")
    text = diagnosis.limitation(project.folder)
    assert DENIED in text
    assert "AppArmor" not in text


@pytest.mark.parametrize(
    ("error", "advice"),
    [
        ("bwrap: Unknown option --overlay-src", "came with bubblewrap 0.11"),
        ("bwrap: Cannot make overlay mount", "fails with `bwrap: Cannot make overlay mount`"),
    ],
)
def test_the_lack_of_overlays_is_explained(project, bubblewrap, install, error, advice):
    real = shutil.which("bwrap")
    install(f'case "$*" in *--overlay-src*) echo {error} >&2; exit 1;; esac\nexec {real} "$@"')
    assert advice in diagnosis.limitation(project.folder)


def test_a_check_without_bubblewrap_points_to_doctor(project, copy):
    project.allowed.clear()
    assert "reasonix-nb doctor" in project.check("x = 1").text()
    assert "reasonix-nb doctor" in project.risks[0].message
