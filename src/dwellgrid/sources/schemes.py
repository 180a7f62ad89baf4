"""The registry of URL schemes: which function makes a local file of which kind of URL.

To add a kind of source, write its function in a file of its own and give it a line in `SCHEMES`.
The function takes the URL and a cache folder, which may not exist yet, and gives a local path.
"""

import urllib.parse
from collections.abc import Callable
from pathlib import Path

from dwellgrid.errors import InputError
from dwellgrid.sources.download import download

SCHEMES: dict[str, Callable[[str, Path], Path]] = {
    "http": download,
    "https": download,
}


def localised(source: str, folder: Path) -> str:
    """Give a path as it is, and fetch a URL with the function of its scheme.

    Parameters
    ----------
    source : str
        A path, a glob or a URL.
    folder : Path
        Where fetched files are kept from one run to the next.

    Returns
    -------
    str
        A local path or glob.

    Raises
    ------
    InputError
        If the scheme is not registered, or the fetching fails.

    Examples
    --------
    >>> localised("tiles/*.tif", Path("cache"))
    'tiles/*.tif'
    """
    if "://" not in source:
        return source
    try:
        fetch = _fetcher_of(source)
        return str(fetch(source, folder))
    except InputError:
        raise
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot fetch {source}: {error}. Check the URL, or download it and give its path."
        ) from error


def _fetcher_of(url: str) -> Callable[[str, Path], Path]:
    scheme = urllib.parse.urlsplit(url).scheme
    if scheme not in SCHEMES:
        *others, last = SCHEMES
        raise InputError(
            f"Cannot fetch {url}: only {', '.join(others)} and {last} URLs are read. "
            "Download it and give its path."
        )
    return SCHEMES[scheme]
