"""Ask which files a server has, where it may rightly lack some and gives no list of them."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from dwellgrid.sources.cache import Entry
from dwellgrid.sources.pieces import at_once
from dwellgrid.sources.ranges import size_on_server
from dwellgrid.sources.reply import AbsentError

_NAME = "presence"
_PRESENT = "present"
_ABSENT = "absent"


def present(urls: Sequence[str], *, refresh: bool) -> list[str]:
    """Keep the URLs that exist. The cache remembers each answer, so a second run need not ask.

    Parameters
    ----------
    urls : sequence of str
        Files that never change.
    refresh : bool
        Whether to ask again.

    Returns
    -------
    list of str
        Those for which the server does not say that there is no such file. Any other failure is
        raised.
    """
    answers = at_once(partial(_answer, refresh=refresh), urls)
    return [url for url, answer in zip(urls, answers, strict=True) if answer == _PRESENT]


def forget_answer(url: str) -> None:
    """Let the next run ask again whether a file exists.

    Parameters
    ----------
    url : str
        A file whose absence has been refused.
    """
    entry = Entry.of(url, _NAME)
    with entry.locked():
        entry.forget()


def _answer(url: str, *, refresh: bool) -> str:
    def write(path: Path) -> None:
        try:
            size_on_server(url)
        except AbsentError:
            path.write_text(_ABSENT, "ascii")
        else:
            path.write_text(_PRESENT, "ascii")

    return Entry.of(url, _NAME).made(_NAME, write, anew=refresh).path.read_text("ascii")
