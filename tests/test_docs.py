"""The manual's examples run, on the demo notebook and the practice server."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from reasonix_nb.commands.table import COMMANDS
from reasonix_nb.lab.demo import launch, script
from reasonix_nb.settings import Settings, load
from tests.entry_points.kernel import Kernel

ROOT = Path(__file__).parents[1]
PAGES = {
    path.name: path.read_text("utf-8") for path in (ROOT / "README.md", *ROOT.glob("docs/*.md"))
}


def examples(*languages):
    """By page. A block with no language is output, or a command that this suite cannot run."""
    fence = rf"(?ms)^```(?:{'|'.join(languages)})\n(.*?)^```"
    found = {name: re.findall(fence, text) for name, text in sorted(PAGES.items())}
    return [pytest.param(blocks, id=name) for name, blocks in found.items() if blocks]


@pytest.fixture
def project(tmp_path, monkeypatch):
    shutil.copytree(Path(launch.__file__).with_name("files"), tmp_path, dirs_exist_ok=True)
    with script.practice_server() as server:
        monkeypatch.setenv("REASONIX_BASE_URL", server.url)
        monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
        yield tmp_path


@pytest.mark.parametrize("blocks", examples("python", "ipython"))
def test_code_examples_run_in_a_kernel(blocks, project):
    kernel = Kernel(project)
    try:
        for block in blocks:
            outcome = kernel.run(block)
            assert outcome.ok, f"{block}\n{outcome.text}"
    finally:
        kernel.close()


@pytest.mark.parametrize("blocks", examples("sh"))
def test_shell_examples_run(blocks, project):
    subprocess.run(["bash", "-ec", "".join(blocks)], cwd=project, input=b"", check=True)


@pytest.mark.parametrize("blocks", examples("toml"))
def test_config_examples_load(blocks, home):
    default = load()
    for block in blocks:
        (home / "config.toml").write_text(block)
        assert load() != default


def test_every_command_and_setting_is_documented():
    manual = "".join(PAGES.values())
    names = {*COMMANDS, *Settings.__struct_fields__} - {"help"}
    assert [name for name in names if not re.search(rf"[`\[]{name}\b", manual)] == []


def test_every_link_leads_somewhere():
    for name, text in PAGES.items():
        folder = ROOT if name == "README.md" else ROOT / "docs"
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
            path = folder / (target or name)
            assert path.exists(), f"{name}: {target}"
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", path.read_text("utf-8"))
                slugs = [
                    re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings
                ]
                assert anchor in slugs, f"{name}: {target}#{anchor}"
