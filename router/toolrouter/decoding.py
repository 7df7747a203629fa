"""The one place where bytes become text."""


def decode(data: bytes, content_type: str = "") -> str:
    """The text of a file or a reply, in whichever encoding it was saved."""
    from w3lib.encoding import http_content_type_encoding

    encoding = http_content_type_encoding(content_type) or _encoding(data)
    return data.decode(encoding, "replace").lstrip("\ufeff")


def _encoding(data: bytes) -> str:
    # chardet rules UTF-8 out for one stray byte, which would garble every other character.
    text = data.decode(errors="ignore")
    stray = len(data) - len(text.encode())
    if len(text) - len(text.encode("ascii", "ignore")) >= stray * 2 and b"\0" not in data:
        return "utf-8"
    import chardet

    return chardet.detect(data, max_bytes=len(data) + 1)["encoding"] or "utf-8"
