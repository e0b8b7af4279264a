"""Turning the bytes of a user's file into text, whichever editor saved it."""

import json
import re

BEYOND_ASCII = re.compile(r"[^\x00-\x7f\ufffd]")


def decode(raw: bytes) -> str:
    """UTF-8, -16 or -32, with or without a mark, or else what Windows editors call ANSI.

    Raises ValueError, with a reason that completes "the file ...", for anything else.
    """
    encoding = json.detect_encoding(raw)
    try:
        text = raw.decode(encoding)
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        # Valid UTF-8 letters do not arise by chance, so this is UTF-8 with damage, and not ANSI.
        if encoding != "utf-8" or BEYOND_ASCII.search(raw.decode("utf-8", "replace")):
            raise ValueError(f"is damaged or mixes encodings at line {line}") from error
        try:
            text = raw.decode("cp1252")
        except UnicodeDecodeError:
            raise ValueError(f"is in an unknown encoding (see line {line})") from error
    if "\0" in text:
        raise ValueError("is not a text file")
    return text
