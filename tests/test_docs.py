"""The manual's examples run, its commands parse, and its links lead somewhere."""

import re
import shlex
import shutil
import sys
from functools import partial
from pathlib import Path
from types import ModuleType

import pytest

import skysift
from skysift.cli.main import COMMANDS, build_parser
from skysift.methods import registry
from skysift.models import registry as model_registry

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
TUTORIAL = ROOT / "docs" / "tutorial.md"


def parametrize_pages(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.stem)


def extract_python(page):
    """Blocks fenced as ``py`` are only illustrations: they need a cluster, or the user's files."""
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.S | re.M))


def extract_commands(page):
    text = page.read_text().replace("\\\n", " ")
    lines = re.findall(rf"^ *skysift ((?:{'|'.join(COMMANDS)}) .*)", text, re.M)
    return [shlex.split(line, comments=True) for line in lines]


@pytest.fixture
def run_python(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(registry, "METHODS", dict(registry.METHODS))
    for name in "SPATIAL_MODELS", "SPECTRAL_MODELS":
        monkeypatch.setattr(model_registry, name, dict(getattr(model_registry, name)))

    def run(source):
        module = ModuleType("example")
        monkeypatch.setitem(sys.modules, "example", module)
        exec(source, module.__dict__)
        return capsys.readouterr().out

    return run


@parametrize_pages([page for page in PAGES if extract_python(page) and page != TUTORIAL])
def test_python_examples_run(page, run_python, monkeypatch):
    monkeypatch.setattr(
        skysift, "search", partial(search_with_few_trials, skysift.search), raising=False
    )
    assert run_python(extract_python(page))


def search_with_few_trials(search, *arguments, **options):
    return search(*arguments, **options | {"trials": 5})


def test_the_tutorial_runs(data, tmp_path, run_python, command):
    shutil.copy(data / "icecube_10yr" / "IC40_exp.csv", tmp_path)
    for arguments in extract_commands(TUTORIAL):
        status, _, error = command(
            *arguments, *(["--trials", 3] if arguments[0] == "search" else [])
        )
        assert status == 0, error
    assert "ra_deg" in run_python(extract_python(TUTORIAL))


@parametrize_pages([page for page in PAGES if extract_commands(page)])
def test_commands_parse(page):
    for arguments in extract_commands(page):
        assert build_parser(arguments[0]).parse_args(arguments).run


@parametrize_pages(PAGES)
def test_relative_links_resolve(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_flare_tutorial_runs(data, tmp_path, monkeypatch, command):
    shutil.copytree(data / "icecube_txs", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    for arguments in extract_commands(ROOT / "docs" / "tutorial-flare.md"):
        status, _, error = command(*arguments, "--trials", 3 if arguments[0] == "search" else 100)
        assert status == 0, error
