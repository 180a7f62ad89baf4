"""A first run says that it compiles, a later one says nothing, and neither needs to write."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import dwellgrid
from dwellgrid.growth.auto import shallow
from dwellgrid.jobs.rehearsal import rehearse
from dwellgrid.kernels import boost, intersect

SOURCE = Path(dwellgrid.__file__).parent

# The entry point, with a command that needs one small kernel.
SCRIPT = """
import numpy as np
import dwellgrid.__main__ as entry
from dwellgrid.kernels.focal import focal

entry.main = lambda prog_name: print(focal(np.ones((3, 3)), 3, "sum").item())
entry.run()
"""

# The same, but the command imports the kernel itself, and says when it gets help.
HELPED_SCRIPT = """
import sys
import numpy as np
import dwellgrid.__main__ as entry

def main(prog_name):
    from dwellgrid.kernels.focal import focal
    sys.stderr.write("Imported.\\n")
    print(focal(np.ones((3, 3)), 3, "sum").item())

entry.main = main
entry.os.cpu_count = lambda: 2
entry._FirstRun._start_rehearsal = lambda self: sys.stderr.write("Helped.\\n")
entry.run()
"""


def said_by_a_run(script=SCRIPT, **environment):
    inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    done = subprocess.run(
        [sys.executable, "-c", script], env=inherited | environment, capture_output=True, text=True
    )
    assert done.stdout == "9.0\n", done.stderr
    return done.stderr.splitlines()


def test_only_the_first_run_says_that_it_compiles(tmp_path):
    (notice,) = said_by_a_run(NUMBA_CACHE_DIR=str(tmp_path))
    assert notice.startswith("Compiling")
    assert said_by_a_run(NUMBA_CACHE_DIR=str(tmp_path)) == []


def test_help_comes_once_and_before_any_loop_is_wanted(tmp_path):
    first, second = (said_by_a_run(HELPED_SCRIPT, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2))
    assert [line.split()[0] for line in first] == ["Helped.", "Imported.", "Compiling"]
    assert second == ["Imported."]


def test_an_install_with_nowhere_to_write_runs_and_names_the_remedy(tmp_path):
    # Permissions do not stop root, so files stand where numba would make its folders.
    copy = tmp_path / "dwellgrid"
    shutil.copytree(SOURCE, copy, ignore=shutil.ignore_patterns("__pycache__"))
    for path in (copy / "kernels/__pycache__", tmp_path / "home"):
        path.touch()
    home = str(tmp_path / "home")
    (notice,) = said_by_a_run(PYTHONPATH=str(tmp_path), HOME=home, XDG_CACHE_HOME=home)
    assert "NUMBA_CACHE_DIR" in notice


def test_every_loop_is_compiled_in_that_one_way():
    """A loop that asks numba for a cache by itself fails on import from such an install."""
    using_numba = [path.name for path in SOURCE.rglob("*.py") if "njit" in path.read_text("utf-8")]
    assert using_numba == ["compiling.py"]


def test_the_rehearsal_reaches_its_last_kernels():
    """The command runs it out of sight, where a failure would only make a first run slow."""
    rehearse()
    assert boost._best_tree.signatures
    assert intersect._intersect.signatures
    assert shallow._predict.signatures
