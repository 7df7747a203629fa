"""Text as an encoder's token ids."""

from pathlib import Path

from toolrouter.search.download import SENTENCEPIECE, TOKENIZER

MAX_TOKENS = 256


class HubTokenizer:
    def __init__(self, folder: Path) -> None:
        from tokenizers import Tokenizer, Truncation

        tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        tokenizer.padding = None
        tokenizer.truncation = Truncation(MAX_TOKENS)
        self._tokenizer = tokenizer.compile()

    def count(self, text: str) -> int:
        return len(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def encode(self, texts: list[str]) -> tuple[list[int], list[int]]:
        """The ids of one text or of a pair, and which text each belongs to."""
        tokens = self._tokenizer.encode(texts if len(texts) > 1 else texts[0])
        return tokens.ids, tokens.type_ids


class SentencePieceTokenizer:
    """XLM-R's vocabulary, in an eighth of the memory that its tokenizer.json takes."""

    START, END, UNKNOWN = 0, 2, 3  # Every other id is SentencePiece's plus one.

    def __init__(self, folder: Path) -> None:
        from sentencepiece import SentencePieceProcessor

        self._processor = SentencePieceProcessor(model_proto=(folder / SENTENCEPIECE).read_bytes())

    def count(self, text: str) -> int:
        return len(self._processor.encode(text))

    def encode(self, texts: list[str]) -> tuple[list[int], list[int]]:
        ids = [self.START]
        for number, text in enumerate(texts):
            own = [piece + 1 if piece else self.UNKNOWN for piece in self._processor.encode(text)]
            room = (MAX_TOKENS - len(ids) - 2) // (len(texts) - number)
            ids += [self.END] * number + own[:room] + [self.END]
        return ids, [0] * len(ids)


def load_tokenizer(folder: Path) -> HubTokenizer | SentencePieceTokenizer:
    if (folder / SENTENCEPIECE).exists():
        return SentencePieceTokenizer(folder)
    return HubTokenizer(folder)
