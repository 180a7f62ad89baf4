"""How loops are compiled: by numba, when each is first called, and once for each installation.

A first run waits for that, so the options here are those that compile soonest. Most of the saving
comes from loops that make no arrays, which need no code to count references or to report a lack
of memory. Their callers give them their results to fill in, and any room to work in.
"""

import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit
from numba.core import event
from numba.extending import register_jitable

Loop = Callable[..., Any]

# The loop makes no arrays, and as in numpy, a division by zero gives an infinity or NaN.
_LEAN = {"_nrt": False, "error_model": "numpy"}

_LOG = logging.getLogger(__name__)


def kernel(loop: Loop) -> Loop:
    """Compile a loop that Python calls, and that makes no array or list.

    Parameters
    ----------
    loop : callable
        A function of arrays and numbers. It may slice an array, but not return one.

    Returns
    -------
    callable
        The same function, which lets other threads run beside it.
    """
    return compiled(**_LEAN)(loop)


def allocating_kernel(loop: Loop) -> Loop:
    """Compile a loop that makes arrays or lists, which takes longer than for a `kernel`.

    Parameters
    ----------
    loop : callable
        A function of arrays and numbers.

    Returns
    -------
    callable
        The same function, which lets other threads run beside it.
    """
    return compiled(error_model="numpy")(loop)


def kernel_part(part: Loop) -> Loop:
    """Let kernels call a function that makes no array or list. It is compiled into each of them.

    Parameters
    ----------
    part : callable
        A function of arrays and numbers.

    Returns
    -------
    callable
        The same function, which runs as plain Python if Python calls it.
    """
    return register_jitable(no_cfunc_wrapper=True, **_LEAN)(part)


def compiled(**options: Any) -> Callable[[Loop], Loop]:
    """Compile a loop with options of its own.

    numba keeps the machine code beside the source, or else in the user's cache. If it can write to
    neither, the loop is compiled in every run.

    Parameters
    ----------
    **options : object
        Those of `numba.njit`.

    Returns
    -------
    callable
        A decorator, whose function lets other threads run beside it.
    """
    options |= {"nogil": True, "no_cfunc_wrapper": True}

    def decorate(loop: Loop) -> Loop:
        try:
            dispatcher = njit(cache=True, **options)(loop)
        except RuntimeError:  # numba has found no folder to write to.
            _NOTICE.is_kept = False
            return njit(**options)(loop)
        if loop.__module__.startswith("dwellgrid.kernels."):
            _foresee_first_run(dispatcher.stats.cache_path)
        return dispatcher

    return decorate


@cache
def _foresee_first_run(cache_folder: str) -> None:
    """Log an empty cache during the imports, a second or more before any loop is wanted."""
    if not any(Path(cache_folder).glob("*.nbi")):  # numba keeps such an index for each loop.
        _LOG.debug("No loops are compiled yet.", extra={"is_kept": True})


class _Notice(event.Listener):
    """Logs why a run is slow. numba calls it only when its cache lacks what is wanted."""

    is_kept = True
    is_given = False

    def on_start(self, compiling: event.Event) -> None:
        module = compiling.data["dispatcher"].py_func.__module__ or ""
        if self.is_given or not module.startswith("dwellgrid."):
            return
        self.is_given = True
        later = "Later runs reuse them."
        if not self.is_kept:
            later = "To keep them for later runs, set NUMBA_CACHE_DIR to a writable folder."
        message = f"Compiling loops for this machine, which takes some seconds. {later}"
        _LOG.info(message, extra={"is_kept": self.is_kept})

    def on_end(self, compiling: event.Event) -> None:
        """Say nothing more."""


_NOTICE = _Notice()
event.register("numba:compile", _NOTICE)
