"""Keeping a reasoning model's thoughts out of its answer."""


class Spoken:
    """Lets through what the model says aloud: no `<think>` block, blank start or blank piece."""

    def __init__(self) -> None:
        self.began = False
        self._thinking = False
        self._held = ""  # May turn out to be the start of a tag.
        self._gap = ""

    def feed(self, piece: str) -> str:
        text, aloud = self._held + piece, ""
        while True:
            tag = "</think>" if self._thinking else "<think>"
            before, found, text = text.partition(tag)
            if not found:
                break
            aloud += "" if self._thinking else before
            self._thinking = not self._thinking
        start = before.rfind("<")
        self._held = before[start:] if start >= 0 and tag.startswith(before[start:]) else ""
        return self._release(aloud + ("" if self._thinking else before.removesuffix(self._held)))

    def finish(self) -> str:
        return "" if self._thinking else self._release(self._held)

    def _release(self, text: str) -> str:
        if not text.strip():
            self._gap += text
            return ""
        text, self._gap = self._gap + text if self.began else text.lstrip(), ""
        self.began = True
        return text
