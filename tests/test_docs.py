"""Every command and snippet of the README, the manual and the docstrings runs, in the demo."""

import doctest
import importlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from pathlib import Path

import pytest
from click.testing import CliRunner

import dwellgrid
from dwellgrid.cli import main

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(python|toml|sh|console)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if BLOCK.search(page.read_text())
]
# These act on the checkout, and would start this very suite or take an hour. So they are only
# rehearsed there.
REHEARSED = {
    "make": ["make", "--dry-run"],
    "pip install": [sys.executable, "-m", "pip", "install", "--dry-run", "--no-deps"],
}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs") / "demo"
    dwellgrid.demo(folder)
    return folder


def run_recipe(text):
    """A whole recipe runs as it is; a part of one takes its place in the demo's."""
    recipe = part = tomllib.loads(text)
    if "grid" not in part:
        whole = tomllib.loads(Path("recipe.toml").read_text())
        recipe = whole | part | {"layers": whole["layers"] | part.get("layers", {})}
    job = (
        dwellgrid.grow
        if "growth" in part
        else dwellgrid.compare
        if "compare" in part
        else dwellgrid.map_population
    )
    assert job(recipe, out="out/snippet", report=False).summary["outputs"]


def run_command(line, background):
    words = shlex.split(line, comments=True)
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    if rehearsal := next((start for start in REHEARSED if line.startswith(f"{start} ")), None):
        subprocess.run(
            [*REHEARSED[rehearsal], *words[len(rehearsal.split()) :]], cwd=ROOT, check=True
        )
    elif words[0] == "dwellgrid":
        result = CliRunner().invoke(main, words[1:], catch_exceptions=False)
        assert result.exit_code == 0, result.output
    elif words[0] == "cd":
        os.chdir(words[1])
    elif words[-1] == "&":
        background.callback(
            background.enter_context(subprocess.Popen(words[:-1], env=os.environ | path)).terminate
        )
    else:
        subprocess.run(words, env=os.environ | path, check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_snippets_run(page, demo, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(demo, tmp_path / "demo"))
    monkeypatch.setenv("MPLBACKEND", "agg")
    names = {}
    with ExitStack() as background:
        for language, text in BLOCK.findall(page.read_text()):
            if language == "python":
                exec(compile(text, str(page), "exec"), names)
            elif language == "toml":
                run_recipe(text)
            else:
                for line in text.replace("\\\n", " ").splitlines():
                    if line.strip() and (language == "sh" or line.startswith("$ ")):
                        run_command(line.removeprefix("$ "), background)


def modules_with_examples():
    source = Path(dwellgrid.__file__).parent
    for path in sorted(source.rglob("*.py")):
        if ">>>" in path.read_text("utf-8"):
            parts = path.relative_to(source.parent).with_suffix("").parts
            yield ".".join(parts).removesuffix(".__init__")


@pytest.fixture(scope="module")
def playground(demo, tmp_path_factory):
    """One copy of the demo serves all the docstrings, so that they share its cached layers."""
    return shutil.copytree(demo, tmp_path_factory.mktemp("docstrings") / "demo")


@pytest.mark.parametrize("name", modules_with_examples())
def test_the_examples_in_docstrings_give_what_they_show(name, playground, monkeypatch):
    monkeypatch.chdir(playground)
    monkeypatch.setenv("MPLBACKEND", "agg")
    result = doctest.testmod(importlib.import_module(name))
    assert result.failed == 0 < result.attempted
