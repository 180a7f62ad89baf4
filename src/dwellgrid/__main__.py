"""The entry point of the `dwellgrid` command, and of `python -m dwellgrid`."""

import gc

from dwellgrid.cli import main

# Imports make millions of objects that live to the end. At Python's own threshold, searching them
# for cycles costs a short run a tenth of its time.
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def run() -> None:
    """Run the command line, with little time lost to collecting garbage."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        main(prog_name="dwellgrid")
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
