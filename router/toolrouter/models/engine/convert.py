"""Turn a safetensors checkpoint of the SmolLM2 family into GGUF, a few rows at a time."""

import ctypes
import json
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Kind
from numpy.typing import NDArray
from tqdm import tqdm

from toolrouter.errors import ModelError
from toolrouter.events import Json
from toolrouter.machine import cores

LARGE_WEIGHTS = "Q4_K"  # From a billion parameters up. Smaller models cannot spare the precision.
SMALL_WEIGHTS = "Q8_0"
EMBEDDINGS = "Q8_0"  # They also pick each next token, so their errors show most.
ROWS_PER_BATCH = 256
NUMPY_DTYPES = {
    "BF16": "<u2",
    "F16": "<f2",
    "F32": "<f4",
}  # NumPy has no bfloat16, so it is read raw.


@dataclass
class Tensor:
    name: str
    file: Path
    offset: int
    dtype: str
    shape: tuple[int, ...]

    def rows(self, start: int, count: int) -> NDArray[np.float32]:
        stored, width = np.dtype(NUMPY_DTYPES[self.dtype]), self.shape[-1]
        offset = self.offset + start * width * stored.itemsize
        values = np.fromfile(self.file, stored, count * width, offset=offset).reshape(count, width)
        if self.dtype == "BF16":
            return (values.astype(np.uint32) << 16).view(np.float32)
        return values.astype(np.float32)


def check_family(name: str, get_file: Callable[[str], Path]) -> None:
    """Refuse a checkpoint that cannot be converted. This reads only its small files."""
    config = _json(get_file("config.json"))
    is_llama = config.get("model_type") == "llama" and not config.get("rope_scaling")
    if not is_llama or "Digits" not in str(_json(get_file("tokenizer.json")).get("pre_tokenizer")):
        raise ModelError(
            f"Cannot convert {name}: only checkpoints of the SmolLM2 family are converted. "
            "Set `model` to a GGUF file or repository of this model."
        )


def convert(folder: Path, target: Path, weights: str | None = None) -> None:
    try:
        _convert(folder, target, weights)
    except (FileNotFoundError, LookupError, TypeError, ValueError) as exc:
        raise ModelError(
            f"The checkpoint in {folder} is damaged or incomplete ({exc}). Download it again."
        ) from exc


def _convert(folder: Path, target: Path, weights: str | None) -> None:
    check_family(str(folder), folder.joinpath)
    config, tokenizer = _json(folder / "config.json"), _json(folder / "tokenizer.json")
    tensors = [
        tensor for file in sorted(folder.glob("*.safetensors")) for tensor in _list_tensors(file)
    ]
    if not tensors:
        raise ValueError("it has no .safetensors file")
    if not weights:
        large = sum(int(np.prod(tensor.shape)) for tensor in tensors) > 1e9
        weights = LARGE_WEIGHTS if large else SMALL_WEIGHTS

    writer = gguf.GGUFWriter(target, "llama")
    _add_metadata(writer, config)
    _add_vocabulary(writer, folder, config, tokenizer)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    quantiser, plan = Quantiser(), []
    for tensor in tensors:
        if name := names.get_name(tensor.name, try_suffixes=(".weight", ".bias")):
            kind = quantiser.nearest(Kind[weights if "blk." in name else EMBEDDINGS], tensor.shape)
            shape = gguf.quant_shape_to_byte_shape(tensor.shape, kind)
            writer.add_tensor_info(name, shape, np.dtype(np.uint8), int(np.prod(shape)), kind)
            plan.append((tensor, kind))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    with ThreadPoolExecutor(cores()) as workers:
        for tensor, kind in tqdm(plan, "Converting", unit="tensor", disable=None, leave=False):
            writer.write_tensor_data(_pack(tensor, kind, config, quantiser, workers))
    writer.close()


class Quantiser:
    """llama.cpp's quantiser where the wheel exports it, and otherwise that of `gguf`."""

    def __init__(self) -> None:
        from xllamacpp import xllamacpp

        self._native: Any = getattr(ctypes.CDLL(xllamacpp.__file__), "ggml_quantize_chunk", None)
        if self._native:
            pointer, number = ctypes.c_void_p, ctypes.c_int64
            self._native.argtypes = [ctypes.c_int, pointer, pointer, *[number] * 3, pointer]

    def nearest(self, kind: Kind, shape: tuple[int, ...]) -> Kind:
        """The wanted kind if it can be made in this shape, or else the next best."""
        for choice in (kind, Kind.Q4_0, Kind.Q8_0) if len(shape) == 2 else ():
            possible = self._native or choice in (Kind.Q4_0, Kind.Q8_0)
            if possible and shape[1] % gguf.GGML_QUANT_SIZES[choice][0] == 0:
                return choice
        return Kind.F32

    def __call__(self, rows: NDArray[np.float32], kind: Kind) -> NDArray[Any]:
        if not self._native or kind == Kind.F32:
            packed: NDArray[Any] = gguf.quantize(rows, kind).view(np.uint8)
            return packed
        packed = np.empty(gguf.quant_shape_to_byte_shape(rows.shape, kind), np.uint8)
        self._native(kind, rows.ctypes.data, packed.ctypes.data, 0, *rows.shape, None)
        return packed


def _pack(
    tensor: Tensor, kind: Kind, config: Json, quantise: Quantiser, workers: ThreadPoolExecutor
) -> NDArray[Any]:
    height = tensor.shape[0] if len(tensor.shape) == 2 else 1

    def quantise_rows(start: int) -> NDArray[Any]:
        return quantise(tensor.rows(start, min(ROWS_PER_BATCH, height - start)), kind)

    packed = np.concatenate(list(workers.map(quantise_rows, range(0, height, ROWS_PER_BATCH))))
    if tensor.name.endswith(("q_proj.weight", "k_proj.weight")):
        # llama.cpp rotates neighbouring rows of a head, where Transformers rotates its halves.
        heads = packed.reshape(-1, 2, _head_size(config) // 2, packed.shape[1])
        return heads.swapaxes(1, 2).reshape(packed.shape)
    return packed


def _list_tensors(file: Path) -> Iterator[Tensor]:
    size = file.stat().st_size
    with file.open("rb") as stream:
        start = 8 + int.from_bytes(stream.read(8), "little")
        if start > min(size, 2**27):
            raise ValueError(f"{file.name} is not in safetensors format")
        header = json.loads(stream.read(start - 8))
    header.pop("__metadata__", None)
    for name, entry in header.items():
        begin, end = entry["data_offsets"]
        if start + end > size:
            raise ValueError(f"{file.name} is cut short")
        yield Tensor(name, file, start + begin, entry["dtype"], tuple(entry["shape"]))


def _add_metadata(writer: gguf.GGUFWriter, config: Json) -> None:
    heads = config["num_attention_heads"]
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config.get("num_key_value_heads") or heads)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_dimension_count(_head_size(config))
    writer.add_rope_freq_base((config.get("rope_parameters") or config)["rope_theta"])
    writer.add_vocab_size(config["vocab_size"])


def _add_vocabulary(writer: gguf.GGUFWriter, folder: Path, config: Json, tokenizer: Json) -> None:
    tokens = [f"[PAD{number}]" for number in range(config["vocab_size"])]
    kinds = [gguf.TokenType.UNUSED] * len(tokens)
    for text, number in tokenizer["model"]["vocab"].items():
        tokens[number], kinds[number] = text, gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]], kinds[added["id"]] = added["content"], kind
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    writer.add_add_bos_token(False)
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)


def _head_size(config: Json) -> int:
    return int(config["hidden_size"] // config["num_attention_heads"])


def _json(file: Path) -> Json:
    return dict(json.loads(file.read_bytes()))
