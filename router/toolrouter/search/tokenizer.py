"""Text as an encoder's token ids."""

from pathlib import Path
from typing import Any

from toolrouter.search.download import read_json

MAX_TOKENS = 256


class HubTokenizer:
    """Reads any tokenizer.json."""

    def __init__(self, file: Path) -> None:
        from tokenizers import Tokenizer, Truncation

        tokenizer = Tokenizer.from_file(str(file))
        tokenizer.padding = None
        tokenizer.truncation = Truncation(MAX_TOKENS)
        self._tokenizer = tokenizer.compile()

    def count(self, text: str) -> int:
        return len(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def encode(self, texts: list[str]) -> tuple[list[int], list[int]]:
        """The ids of one text or of a pair, and which text each belongs to."""
        tokens = self._tokenizer.encode(texts if len(texts) > 1 else texts[0])
        return tokens.ids, tokens.type_ids


class TiktokenTokenizer:
    """Reads a vocabulary that came from tiktoken, as Granite's did, in a quarter of the memory."""

    def __init__(self, config: dict[str, Any]) -> None:
        import tiktoken

        # The file spells each byte as a printable character.
        printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
        others = [byte for byte in range(256) if byte not in printable]
        to_bytes = {256 + number: byte for number, byte in enumerate(others)}
        vocabulary = config.pop("model")["vocab"]
        ranks = {key.translate(to_bytes).encode("latin-1"): id for key, id in vocabulary.items()}
        pattern = config["pre_tokenizer"]["pretokenizers"][0]["pattern"]["Regex"]
        self._encoding = tiktoken.Encoding(
            "embedder", pat_str=pattern, mergeable_ranks=ranks, special_tokens={}
        )
        ranks.clear()  # The encoding keeps this copy only to be pickled, and it takes 20 MB.
        template = config["post_processor"]
        self._start, self._end = (
            template["special_tokens"][template["single"][place]["SpecialToken"]["id"]]["ids"][0]
            for place in (0, -1)
        )

    def count(self, text: str) -> int:
        return len(self._encoding.encode_ordinary(text))

    def encode(self, texts: list[str]) -> tuple[list[int], list[int]]:
        [text] = texts
        ids = [self._start, *self._encoding.encode_ordinary(text)[: MAX_TOKENS - 2], self._end]
        return ids, [0] * len(ids)


def load_tokenizer(file: Path) -> HubTokenizer | TiktokenTokenizer:
    if read_json(file.with_name("config.json")).get("architectures") == ["ModernBertModel"]:
        config = read_json(file)
        if config["model"].get("ignore_merges") and not config["normalizer"]:
            return TiktokenTokenizer(config)
    return HubTokenizer(file)
