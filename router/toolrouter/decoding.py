"""The one place where bytes become text."""


def decode(data: bytes, content_type: str = "") -> str:
    """The text of a file or a reply, in whichever encoding it was saved."""
    import chardet
    from w3lib.encoding import http_content_type_encoding

    declared = http_content_type_encoding(content_type)
    encoding = declared or chardet.detect(data, max_bytes=len(data) + 1)["encoding"]
    return data.decode(encoding or "utf-8", "replace").lstrip("\ufeff")
