"""Text as an encoder's tokens."""

from pathlib import Path
from typing import Any

MAX_TOKENS = 256
PIECES = "sentencepiece.bpe.model"
_processors: dict[int, Any] = {}  # By their file's content: a pair of models shares one.


class WordPieces:
    def __init__(self, folder: Path) -> None:
        from tokenizers import Tokenizer, Truncation

        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        tokenizer.padding, tokenizer.truncation = None, Truncation(MAX_TOKENS)
        self._tokenizer = tokenizer.compile()

    def pieces(self, text: str) -> list[str]:
        return list(self._tokenizer.tokenize(text))[1:-1]

    def encode(self, texts: list[str]) -> tuple[list[int], list[int]]:
        """The ids of one text or of a pair, and which text each belongs to."""
        tokens = self._tokenizer.encode(texts if texts[1:] else texts[0])
        return tokens.ids, tokens.type_ids


class SentencePieces:
    """XLM-R's vocabulary, in an eighth of the memory that its tokenizer.json takes."""

    START, END, UNKNOWN = 0, 2, 3  # Every other id is SentencePiece's plus one.

    def __init__(self, folder: Path) -> None:
        from sentencepiece import SentencePieceProcessor

        model = (folder / PIECES).read_bytes()
        if (key := hash(model)) not in _processors:
            _processors[key] = SentencePieceProcessor(model_proto=model)
        self._processor = _processors[key]

    def pieces(self, text: str) -> list[str]:
        return list(self._processor.encode(text, out_type=str))

    def encode(self, texts: list[str]) -> tuple[list[int], list[int]]:
        ids = [self.START]
        for number, text in enumerate(texts):
            own = [each + 1 if each else self.UNKNOWN for each in self._processor.encode(text)]
            room = (MAX_TOKENS - len(ids) - 2) // (len(texts) - number)
            ids += [self.END] * number + own[:room] + [self.END]
        return ids, [0] * len(ids)


def tokenizer_in(folder: Path) -> WordPieces | SentencePieces:
    return SentencePieces(folder) if (folder / PIECES).exists() else WordPieces(folder)
