"""From bytes to text, for recipes and tables alike."""

import codecs

import charset_normalizer

from dwellgrid.errors import InputError

# On a short file, a choice among every known encoding often falls on an obscure one.
_NARROW_CODECS = ["utf_8", "cp1252", "gb18030", "cp932"]
_WIDE_CODECS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
# A wide encoding has a zero byte in every comma, digit or line end, so one shows this early.
_HEAD_BYTES = 200
# No reading is too garbled to be ranked. One of the usual encodings is better than none.
_ANY_CHAOS = 1.0


def codec_of(data: bytes, given: str | None, source: str) -> str:
    """Name the codec of some bytes.

    Parameters
    ----------
    data : bytes
        A file's content, or the start of it.
    given : str or None
        The `encoding` that the user has set, if any.
    source : str
        What messages call the file.

    Returns
    -------
    str
        Python's name for the given codec, or else for the likeliest.

    Examples
    --------
    >>> codec_of("Bevölkerung".encode(), None, "census.csv")
    'utf_8'
    """
    if given is not None:
        return _known_codec(given, source)
    usual = _WIDE_CODECS if b"\0" in data[:_HEAD_BYTES] else _NARROW_CODECS
    matches = charset_normalizer.from_bytes(data, threshold=_ANY_CHAOS, cp_isolation=usual)
    if not matches:
        raise InputError(
            f"{source} is not text in a usual encoding. Save it as UTF-8, or set `encoding` for a "
            "table."
        )
    return min(matches, key=_unlikeliness).encoding


def decode_text(data: bytes, given: str | None, source: str) -> str:
    """Read bytes as text.

    Parameters
    ----------
    data : bytes
        A file's whole content.
    given : str or None
        The `encoding` that the user has set. By default it is detected.
    source : str
        What messages call the file.

    Returns
    -------
    str
        The text, without the marks that Windows puts at its two ends.

    Examples
    --------
    >>> decode_text("people".encode("utf-8-sig"), None, "census.csv")
    'people'
    """
    codec = codec_of(data, given, source)
    try:
        text = data.decode(codec)
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{source} is not {codec} text ({error}). Set or correct `encoding`."
        ) from None
    return text.lstrip("\ufeff").rstrip("\x1a\0")


def _known_codec(given: str, source: str) -> str:
    try:
        return codecs.lookup(given).name
    except (LookupError, ValueError):
        raise InputError(
            f'{source}: {given!r} is no known `encoding`. Try "utf-8" or "cp1252".'
        ) from None


def _unlikeliness(match: charset_normalizer.CharsetMatch) -> tuple[bool, float, bool]:
    """Rank UTF-8 first, then the least garbled reading, and among equals the Western one.

    Bytes are hardly ever valid UTF-8 by chance, however well they read as Japanese.
    """
    return match.encoding != "utf_8", match.chaos, match.encoding != "cp1252"
