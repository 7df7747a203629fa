"""The one place where bytes become text."""

# Unicode and what Windows saves. Offered more, the detector reads a price list's € as Hebrew.
_CANDIDATES = ["ascii", "utf-8", "utf-16-le", "utf-16-be", "gb18030", "big5", "cp932", "cp949"]
_CANDIDATES += [f"cp{page}" for page in range(1250, 1257)]


def decode(data: bytes, content_type: str = "") -> str:
    """The text of a file or a reply, in whichever encoding it was saved."""
    return decode_with_name(data, content_type)[1]


def decode_with_name(data: bytes, content_type: str) -> tuple[str, str]:
    """Return the encoding's name and the text. A declared encoding wins over detection."""
    import chardet
    from w3lib.encoding import html_to_unicode, read_bom

    # In any other format, a `meta` tag is only an example.
    if read_bom(data)[0] or any(
        word in content_type.lower() for word in ("html", "xml", "charset=")
    ):
        return html_to_unicode(content_type, data)
    guess = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_CANDIDATES)
    encoding = guess["encoding"] or "utf-8"
    return encoding, data.decode(encoding, "replace")
