"""Decoding bytes to text, by a declared or detected encoding."""

# Unicode and the Windows code pages. With more candidates, chardet reads a price list's € as
# Hebrew.
_CANDIDATES = ["ascii", "utf-8", "utf-16-le", "utf-16-be", "gb18030", "big5", "cp932", "cp949"]
_CANDIDATES += [f"cp{page}" for page in range(1250, 1257)]
UTF8 = "text/plain; charset=utf-8"  # The content type for data that is known to be UTF-8.


def decode(data: bytes, content_type: str = "") -> str:
    """Decode a file or a response body, in whichever encoding it was saved."""
    return decode_with_name(data, content_type)[1]


def decode_with_name(data: bytes, content_type: str) -> tuple[str, str]:
    """Return the encoding's name and the text. A declared encoding wins over detection."""
    import chardet
    from w3lib.encoding import html_to_unicode, read_bom

    # w3lib obeys a `meta` tag, which outside HTML and XML may be part of a code sample.
    may_declare = any(word in content_type.lower() for word in ("html", "xml", "charset="))
    if may_declare or read_bom(data)[0]:
        return html_to_unicode(content_type, data)
    guess = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_CANDIDATES)
    encoding = guess["encoding"] or "utf-8"
    return encoding, data.decode(encoding, "replace")
