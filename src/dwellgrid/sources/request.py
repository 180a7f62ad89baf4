"""Ask a server for a URL, through any mirror, and try again when a failure may pass."""

import contextlib
import email.utils
import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from http import HTTPStatus
from importlib import metadata
from pathlib import Path
from typing import Any, TypeVar

from dwellgrid.sources.mirror import MIRROR_VARIABLE, file_reply, mirrored, redirected
from dwellgrid.sources.reply import CHUNK_BYTES, AbsentError, DownloadError, PassingError, Reply

# The waits between five tries double from this, so a server has about 8 s to recover.
FIRST_WAIT_S = 0.5
_MOST_TRIES = 5
# How long a server may take to accept a connection, and then stay silent. It is a matter of
# patience.
TIMEOUTS_S = (15, 60)
# A server that asks for a longer pause is tried again after this long.
_LONGEST_WAIT_S = 60
# Browsers give up after about as many.
_MOST_REDIRECTS = 20

_REDIRECTS = (301, 302, 303, 307, 308)
_ABSENT = (HTTPStatus.NOT_FOUND, HTTPStatus.GONE)
_BUSY = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)

_THREAD = threading.local()
_Result = TypeVar("_Result")

Span = tuple[int, int | None]
"""The first byte of a part of a file, and the one after its last. None means the file's end."""


def persistently(url: str, attempt: Callable[[], _Result]) -> _Result:
    """Call a function until it no longer fails in a passing way, with longer and longer waits.

    Parameters
    ----------
    url : str
        What the function fetches, for the message.
    attempt : callable
        One try, which may raise a `PassingError`.

    Returns
    -------
    object
        What the function gave.

    Raises
    ------
    DownloadError
        If every try fails.
    """
    import tenacity

    back_off = tenacity.wait_exponential(FIRST_WAIT_S)

    def wait_s(state: Any) -> float:
        asked_s = state.outcome.exception().wait_s
        return max(back_off(state), min(asked_s, _LONGEST_WAIT_S))

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(PassingError),
        stop=tenacity.stop_after_attempt(_MOST_TRIES),
        wait=wait_s,
        reraise=True,
    )
    try:
        return retrying(attempt)
    except PassingError as error:
        raise DownloadError(
            f"Cannot fetch {url_in_words(url)}: {error}, in {_MOST_TRIES} tries. Check the network "
            "and run again, which keeps what has arrived."
        ) from error


@contextlib.contextmanager
def ask(url: str, span: Span | None = None) -> Iterator[Reply]:
    """Make one request, and follow its redirects. Each of those goes through the mirror too.

    Parameters
    ----------
    url : str
        An http or https URL.
    span : Span, optional
        The part of the file that is wanted. The reply may hold the whole file all the same.

    Yields
    ------
    Reply
        A reply with the status 200 or 206.

    Raises
    ------
    PassingError
        If the server cannot be reached, or is busy or broken.
    AbsentError
        If it has no such file.
    DownloadError
        If it refuses.
    """
    target = url
    for _ in range(_MOST_REDIRECTS):
        with _answer(target, span) as reply:
            if reply.status not in _REDIRECTS or "location" not in reply.headers:
                _require_success(url, reply)
                yield reply
                return
            target = redirected(target, reply)
    raise DownloadError(
        f"Cannot fetch {url_in_words(url)}: it redirects without end. Check the URL."
    )


def url_in_words(url: str) -> str:
    """Name a URL in a message.

    Parameters
    ----------
    url : str
        An http or https URL.

    Returns
    -------
    str
        The URL, and the mirror if it is read from one. Any password is left out.
    """
    text = url
    if mirrored(url) != url:
        text += f" (through the mirror {os.environ[MIRROR_VARIABLE]})"
    return re.sub(r"(?<=://)[^/@\s]*@", "", text)


@contextlib.contextmanager
def _answer(url: str, span: Span | None) -> Iterator[Reply]:
    """Make one request, of a server or of a mirror's folder."""
    if not re.match("(?i)https?://", url):
        raise DownloadError(f"Cannot fetch {url}: a server may name only http and https URLs.")
    source = mirrored(url)
    if isinstance(source, Path):
        yield file_reply(url, source, span)
        return
    with _response(source, span) as response:
        headers = {name.lower(): value for name, value in response.headers.items()}
        yield Reply(source, response.status_code, headers, _chunks(response))


def _response(url: str, span: Span | None) -> Any:
    # Most runs fetch nothing, and are spared this import.
    import requests

    if not hasattr(_THREAD, "session"):
        _THREAD.session = requests.Session()
        # Some portals refuse a client that does not name itself.
        _THREAD.session.headers["User-Agent"] = f"dwellgrid/{metadata.version('dwellgrid')}"
        # A range counts the bytes as they are sent, so they should be sent as they are stored.
        _THREAD.session.headers["Accept-Encoding"] = "identity"
    headers = {}
    if span is not None:
        start, stop = span
        last = "" if stop is None else stop - 1
        headers["Range"] = f"bytes={start}-{last}"
    try:
        return _THREAD.session.get(
            url, headers=headers, stream=True, allow_redirects=False, timeout=TIMEOUTS_S
        )
    except requests.Timeout as error:
        raise PassingError("the server did not answer in time") from error
    except requests.exceptions.SSLError as error:
        raise PassingError(
            f"no secure connection was made ({error}); behind a proxy, set REQUESTS_CA_BUNDLE"
        ) from error
    except requests.ConnectionError as error:
        raise PassingError("the server could not be reached") from error
    except (requests.RequestException, ValueError) as error:
        raise DownloadError(f"Cannot fetch {url_in_words(url)}: {error}. Check the URL.") from error


def _chunks(response: Any) -> Iterator[bytes]:
    """Give the body undecoded. urllib3 raises an error if it is shorter than was stated."""
    import urllib3

    try:
        yield from response.raw.stream(CHUNK_BYTES, decode_content=False)
    except urllib3.exceptions.HTTPError as error:
        raise PassingError("the reply stalled or was cut short") from error


def _require_success(url: str, reply: Reply) -> None:
    if reply.status in (HTTPStatus.OK, HTTPStatus.PARTIAL_CONTENT):
        return
    answer = f"the server answered {reply.status}"
    if reply.status in _BUSY or reply.status >= HTTPStatus.INTERNAL_SERVER_ERROR:
        raise PassingError(answer, _asked_wait_s(reply.headers.get("retry-after", "")))
    if reply.status in _ABSENT:
        raise AbsentError(
            f"Cannot fetch {url_in_words(url)}: there is no such file ({reply.status})."
        )
    raise DownloadError(
        f"Cannot fetch {url_in_words(url)}: {answer}. Check that it opens without logging in."
    )


def _asked_wait_s(retry_after: str) -> float:
    """Read `Retry-After`, which RFC 9110 lets be a number of seconds or a date."""
    if retry_after.isdecimal():
        return float(retry_after)
    date = email.utils.parsedate_tz(retry_after)
    return email.utils.mktime_tz(date) - time.time() if date else 0
