"""From bytes to text, for recipes and tables alike."""

import codecs

import charset_normalizer

from dwellgrid.errors import InputError

# On a short file, a choice among every known encoding often falls on an obscure one.
_NARROW = ["utf_8", "cp1252", "gb18030", "cp932"]
_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]


def codec_of(data: bytes, given: str | None, source: str) -> str:
    """Name the codec for these bytes: the `given` one, or else the likeliest."""
    if given is not None:
        try:
            return codecs.lookup(given).name
        except (LookupError, ValueError):
            raise InputError(
                f'{source}: {given!r} is no known `encoding`. Try "utf-8" or "cp1252".'
            ) from None
    usual = _WIDE if b"\0" in data[:200] else _NARROW
    if not (matches := charset_normalizer.from_bytes(data, threshold=1.0, cp_isolation=usual)):
        raise InputError(
            f"{source} is not text in a usual encoding. Save it as UTF-8, or set `encoding` for a table."
        )
    # Bytes are hardly ever valid UTF-8 by chance, however well they read as Japanese.
    return min(
        matches,
        key=lambda match: (match.encoding != "utf_8", match.chaos, match.encoding != "cp1252"),
    ).encoding


def decode_text(data: bytes, given: str | None, source: str) -> str:
    """Give the text, without the marks that Windows puts at its two ends."""
    codec = codec_of(data, given, source)
    try:
        return data.decode(codec).lstrip("\ufeff").rstrip("\x1a\0")
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{source} is not {codec} text ({error}). Set or correct `encoding`."
        ) from None
