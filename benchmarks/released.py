"""The released code, to measure beside this tree in the same run.

It is exported from git into a temporary folder, and run by the same Python and libraries.
"""

import compileall
import io
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.measure import Cost, in_python

COMMIT = "940283e"

# This puts a folder first on the path, and runs a module as `python -m` would.
_RUN_FROM = """
import runpy, sys
sys.path.insert(0, sys.argv.pop(1))
runpy.run_module(sys.argv.pop(1), run_name="__main__", alter_sys=True)
"""


@dataclass(frozen=True)
class Released:
    """A copy of the released package. Its first run of each kind compiles kernels, so warm it."""

    source: Path

    def module(self, name: str, *arguments: object) -> Cost:
        """The cost of `python -m NAME`, in which `import dwellgrid` finds the released code."""
        return in_python("-c", _RUN_FROM, self.source, name, *arguments)

    def command(self, *arguments: object) -> Cost:
        """The cost of one `dwellgrid` command."""
        return self.module("dwellgrid", *arguments)


@contextmanager
def released() -> Iterator[Released]:
    """Export the released package for the length of a block."""
    archive = subprocess.check_output(
        ["git", "archive", COMMIT, "src"], cwd=Path(__file__).parents[1]
    )
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(folder, filter="data")
        compileall.compile_dir(folder, quiet=1)  # An installer would compile the Python files.
        yield Released(Path(folder) / "src")
