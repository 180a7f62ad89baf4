"""Name a downloaded file, and tell data from the page that a server sends in its place."""

import email.message
import re
import urllib.parse
import zipfile
from pathlib import Path

from dwellgrid.sources import files
from dwellgrid.sources.reply import DownloadError, Reply
from dwellgrid.sources.request import url_in_words

# This is enough of a file to see whether it is a page.
HEAD_BYTES_TO_JUDGE = 1024
# The end of a longer name is kept, since readers go by the suffix. In UTF-8 it fits every file
# system.
_MOST_NAME_BYTES = 120

_DATA_SUFFIXES = (
    ".zip",
    ".json",
    *files.RASTER_SUFFIXES,
    *files.SHEET_SUFFIXES,
    *files.TEXT_SUFFIXES,
    *files.PARQUET_SUFFIXES,
    *files.GIS_SUFFIXES,
)
_BINARY_SUFFIXES = (".zip", ".gz", ".tif", ".tiff", ".nc", ".gpkg", ".xlsx", ".parquet")
# The start of a web page, or of the XML in which a store of objects words an error.
_PAGE = re.compile(
    rb"(?is)(\xef\xbb\xbf)?\s*(<\?xml.*?\?>\s*)?(<!--.*?-->\s*)*"
    rb"<(!doctype\s+html|html|head|body|title|script|meta|div|h1|p|error)[\s>]"
)
# Every binary format has one of these bytes in its header, and no text has any.
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_JSON_OBJECT = re.compile(rb'\s*\{\s*"')


def file_name(url: str, reply: Reply) -> str:
    """Choose a download's name. Readers go by its suffix, which a link may lack.

    Parameters
    ----------
    url : str
        The URL that was asked for.
    reply : Reply
        The answer, which may name the file, or may have come from a URL that does.

    Returns
    -------
    str
        The first of those names that has a known suffix. Whatever the server wrote, it has no
        folder and no leading dot.

    Examples
    --------
    >>> headers = {"content-disposition": 'attachment; filename="../../a.zip"'}
    >>> file_name("https://host/content", Reply("https://host/content", 200, headers, iter(())))
    'a.zip'
    """
    message = email.message.Message()
    message["Content-Disposition"] = reply.headers.get("content-disposition", "")
    offered = [_url_path(url), message.get_filename(""), _url_path(reply.url)]
    names = [_plain_name(text) for text in offered]
    return next((name for name in names if files.has_suffix(name, _DATA_SUFFIXES)), names[0])


def require_no_page(url: str, name: str, head: bytes) -> None:
    """Refuse an empty reply, and an error page that came with the status of success.

    Parameters
    ----------
    url : str
        The URL, for the message.
    name : str
        The file's name, whose suffix says what to expect.
    head : bytes
        The first bytes of the body.
    """
    if not head.strip():
        raise not_the_data(url, "an empty reply")
    if _PAGE.match(head):
        raise not_the_data(url, "a web page")
    is_text_for_binary = files.has_suffix(name, _BINARY_SUFFIXES) and not _CONTROL_BYTE.search(head)
    is_json_for_table = files.has_suffix(name, files.TEXT_SUFFIXES) and _JSON_OBJECT.match(head)
    if is_text_for_binary or is_json_for_table:
        first_line = head.decode(errors="replace").strip().splitlines()[0]
        raise not_the_data(url, f"the text {first_line[:_MOST_NAME_BYTES]!r}")


def is_page(path: Path) -> bool:
    """Say whether a download is a web page.

    Parameters
    ----------
    path : pathlib.Path
        What has arrived.

    Returns
    -------
    bool
        Whether it starts as one does.
    """
    with path.open("rb") as file:
        return bool(_PAGE.match(file.read(HEAD_BYTES_TO_JUDGE)))


def require_data(url: str, name: str, path: Path) -> None:
    """Refuse a whole download that is an error page, or a zip with no table of contents.

    Parameters
    ----------
    url : str
        The URL, for the message.
    name : str
        The file's name, whose suffix says what to expect.
    path : pathlib.Path
        What has arrived.
    """
    with path.open("rb") as file:
        require_no_page(url, name, file.read(HEAD_BYTES_TO_JUDGE))
    if files.has_suffix(name, [".zip"]) and not zipfile.is_zipfile(path):
        raise not_the_data(url, "a damaged zip")


def not_the_data(url: str, what: str) -> DownloadError:
    """Word the refusal of what a server has sent.

    Parameters
    ----------
    url : str
        The URL.
    what : str
        What came, such as "a web page".

    Returns
    -------
    DownloadError
        The error to raise.
    """
    return DownloadError(
        f"Cannot fetch {url_in_words(url)}: the server sent {what} in place of the data, and it "
        "was not kept. Check that the URL gives the file without logging in, or try again later."
    )


def _url_path(url: str) -> str:
    return urllib.parse.unquote(urllib.parse.urlsplit(url).path)


def _plain_name(text: str) -> str:
    last_step = re.split(r"[/\\]", text)[-1]
    plain = re.sub(r"[^\w.+-]+", "_", last_step)
    shortened = plain.encode()[-_MOST_NAME_BYTES:].decode(errors="ignore")
    return shortened.strip(".") or "download"
