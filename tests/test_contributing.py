"""The examples of CONTRIBUTING.md work, when they are applied to a copy of the package as shown."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import geopandas as gpd
import numpy as np

import dwellgrid
from tests import made

PAGE = (Path(__file__).parents[1] / "CONTRIBUTING.md").read_text("utf-8")
EDIT = re.compile(
    r"^`([\w/]+\.py)`[^\n]*\n\n```(python|diff)\n(.*?)^```$", re.MULTILINE | re.DOTALL
)


def patched(text, diff):
    for hunk in diff.split("@@\n"):
        lines = hunk.splitlines(keepends=True)
        old = "".join(line[1:] for line in lines if not line.startswith("+"))
        assert text.count(old) == 1, f"CONTRIBUTING.md shows lines that are not there:\n{old}"
        text = text.replace(old, "".join(line[1:] for line in lines))
    return text


def test_a_new_layer_method_and_source_make_a_map(tmp_path):
    package = shutil.copytree(Path(dwellgrid.__file__).parent, tmp_path / "src" / "dwellgrid")
    edits = EDIT.findall(PAGE)
    assert [language for _, language, _ in edits] == ["python", "diff"] * 3
    for name, language, text in edits:
        path = package / name
        path.write_text(text if language == "python" else patched(path.read_text(), text))
    made.town(tmp_path)
    (tmp_path / "recipe.toml").write_text(re.search(r"```toml\n(.*?)```", PAGE, re.DOTALL)[1])

    command = [sys.executable, "-m", "dwellgrid", "map", "recipe.toml"]
    environment = os.environ | {"PYTHONPATH": str(package.parent)}
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)

    roots = np.sqrt(made.read(tmp_path / "built.tif").clip(max=400))
    people = gpd.read_parquet(tmp_path / "zones.parquet").people.to_numpy()
    per_root = (people / made.square_sums(roots, 10)).reshape(4, 4)
    expected = roots * np.kron(per_root, np.ones((10, 10)))
    np.testing.assert_allclose(made.read(tmp_path / "out/population_2020.tif"), expected, rtol=1e-5)
    report = (tmp_path / "out/report.html").read_text("utf-8")
    assert "the square root of one layer" in report and "to_centre" in report

    # Under another limit the tiles from the first run must not be reused.
    recipe = tmp_path / "recipe.toml"
    recipe.write_text(recipe.read_text().replace("most = 400", "most = 1e-9"))
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    assert not np.allclose(made.read(tmp_path / "out/population_2020.tif"), expected, rtol=1e-3)
