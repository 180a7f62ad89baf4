"""The entry point of the `dwellgrid` command, and of `python -m dwellgrid`."""

import gc
import logging
import os
import subprocess
import sys
from contextlib import ExitStack, suppress

from dwellgrid.cli import main

# Imports make millions of objects that live to the end. At Python's own threshold, searching them
# for cycles costs a short run a tenth of its time.
_OBJECTS_BETWEEN_COLLECTIONS = 1_000_000


class _FirstRun(logging.Handler):
    """Hears that loops must be compiled, says so, and has another core help meanwhile."""

    def __init__(self, at_end: ExitStack) -> None:
        super().__init__()
        self._at_end = at_end
        self._lacks_help = (os.cpu_count() or 1) > 1

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.INFO:
            # A progress bar makes room for this stream.
            sys.stderr.write(f"{record.getMessage()}\n")
        if self._lacks_help and getattr(record, "is_kept", False):
            self._lacks_help = False
            with suppress(OSError):  # The command can do without the help.
                self._start_rehearsal()

    def _start_rehearsal(self) -> None:
        # With -P, no file in the user's folder can be taken for a module.
        command = [sys.executable, "-P", "-m", "dwellgrid.jobs.rehearsal"]
        nowhere = subprocess.DEVNULL
        rehearsal = subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere)
        self._at_end.enter_context(rehearsal)
        self._at_end.callback(rehearsal.terminate)


def run() -> None:
    """Run the command line, with little time lost to collecting garbage."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    log = logging.getLogger("dwellgrid.compiling")
    log.setLevel(logging.DEBUG)
    with ExitStack() as at_end:
        at_end.callback(gc.freeze)
        log.addHandler(_FirstRun(at_end))
        main(prog_name="dwellgrid")


if __name__ == "__main__":
    run()
