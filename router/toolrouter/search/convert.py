"""Convert a BERT, XLM-R or ModernBERT checkpoint to a quantised ONNX graph, without PyTorch.

Run it as `python convert.py FOLDER TARGET`, in a process of its own, so that its memory is freed.
The graph reads one text at a time, so it needs no padding and no attention mask.
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  Teaches NumPy the bfloat16 type, in which ModernBERT is saved.
import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

FUSED = "com.microsoft"  # The domain of onnxruntime's own operators.
MAX_POSITIONS = 256  # As `tokenizer.MAX_TOKENS`.


class Graph:
    """Each method adds nodes to the graph, and returns the name of their output."""

    def __init__(self, config: dict[str, Any], weights: dict[str, NDArray[Any]]) -> None:
        self.config = config
        self.weights = weights
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def forward(self) -> str:
        raise NotImplementedError

    def model(self) -> ModelProto:
        output = helper.make_tensor_value_info(self.forward(), TensorProto.FLOAT, None)
        inputs = [
            helper.make_tensor_value_info(name, TensorProto.INT64, [1, "length"])
            for name in ("input_ids", "token_type_ids", "position_ids")
        ]
        graph = helper.make_graph(self.nodes, "encoder", inputs, [output], self.constants)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid(FUSED, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=8)

    def lookup(self, ids: str, name: str) -> str:
        table, scales = quantise(self.floats(f"{name}.weight"), 127)
        rows = self.node("Cast", self.node("Gather", table, ids), to=TensorProto.FLOAT)
        return self.node("Mul", rows, self.node("Gather", scales, ids))

    def multiply(self, x: str, matrix: NDArray[np.float32], *bias: NDArray[np.float32]) -> str:
        # Seven bits, since processors without VNNI overflow on eight.
        values, scales = quantise(matrix, 63)
        return self.node(
            "DynamicQuantizeMatMul", x, values.T, scales.ravel(), "", *bias, domain=FUSED
        )

    def activate(self, x: str, function: str) -> str:
        if function == "gelu":
            return self.node("Gelu", x, domain=FUSED)
        if function == "silu":
            return self.node("QuickGelu", x, domain=FUSED, alpha=1.0)
        raise SystemExit(f"its activation {function} cannot be converted, so it needs an ONNX file")

    def floats(self, name: str) -> NDArray[np.float32]:
        return np.asarray(self.weights[name], np.float32)

    def node(self, operator: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        output = f"node{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def constant(self, array: NDArray[Any]) -> str:
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return self.constants[-1].name


class Bert(Graph):
    def forward(self) -> str:
        positions = "embeddings.position_embeddings"
        if self.config["model_type"] == "xlm-roberta":  # Its positions start after the padding's.
            first = self.config["pad_token_id"] + 1
            self.weights[f"{positions}.weight"] = self.weights[f"{positions}.weight"][first:]
        words = self.lookup("input_ids", "embeddings.word_embeddings")
        types = self.lookup("token_type_ids", "embeddings.token_type_embeddings")
        x = self.node("Add", words, types)
        x = self.add_and_norm(x, self.lookup("position_ids", positions), "embeddings")
        for number in range(self.config["num_hidden_layers"]):
            x = self.layer(x, f"encoder.layer.{number}")
        if "classifier.weight" in self.weights:  # A reranker.
            first_token = self.node("Gather", x, np.array(0), axis=1)
            pooled = self.node("Tanh", self.linear(first_token, "pooler.dense"))
            return self.linear(pooled, "classifier")
        return x

    def layer(self, x: str, name: str) -> str:
        parts = [self.linear(x, f"{name}.attention.self.{p}") for p in ("query", "key", "value")]
        heads = self.config["num_attention_heads"]
        attended = self.node("MultiHeadAttention", *parts, domain=FUSED, num_heads=heads)
        attended = self.linear(attended, f"{name}.attention.output.dense")
        x = self.add_and_norm(x, attended, f"{name}.attention.output")
        wide = self.linear(x, f"{name}.intermediate.dense")
        wide = self.activate(wide, self.config["hidden_act"])
        return self.add_and_norm(x, self.linear(wide, f"{name}.output.dense"), f"{name}.output")

    def linear(self, x: str, name: str) -> str:
        return self.multiply(x, self.floats(f"{name}.weight"), self.floats(f"{name}.bias"))

    def add_and_norm(self, x: str, y: str, name: str) -> str:
        norm = [self.floats(f"{name}.LayerNorm.{part}") for part in ("weight", "bias")]
        epsilon = self.config["layer_norm_eps"]
        return self.node("LayerNormalization", self.node("Add", x, y), *norm, epsilon=epsilon)


class ModernBert(Graph):
    def forward(self) -> str:
        config = self.config
        if (
            any(name.endswith(".bias") for name in self.weights)
            or "global_rope_theta" not in config
        ):
            raise SystemExit(
                "this kind of ModernBERT cannot be converted, so it needs an ONNX file"
            )
        global_rotation = self.rotation(config["global_rope_theta"])
        local_rotation = self.rotation(config["local_rope_theta"])
        window = self.window_mask(config["local_attention"] // 2)
        x = self.norm(self.lookup("input_ids", "embeddings.tok_embeddings"), "embeddings.norm")
        for number in range(config["num_hidden_layers"]):
            name = f"layers.{number}"
            normed = self.norm(x, f"{name}.attn_norm") if number else x
            if number % config["global_attn_every_n_layers"] == 0:
                attended = self.attention(normed, f"{name}.attn", global_rotation, "")
            else:
                attended = self.attention(normed, f"{name}.attn", local_rotation, window)
            x = self.node("Add", x, attended)
            x = self.node("Add", x, self.mlp(self.norm(x, f"{name}.mlp_norm"), f"{name}.mlp"))
        return self.norm(x, "final_norm")

    def attention(self, x: str, name: str, rotation: list[str], mask: str) -> str:
        heads = self.config["num_attention_heads"]
        matrices = np.split(self.floats(f"{name}.Wqkv.weight"), 3)
        query, key, value = (self.multiply(x, matrix) for matrix in matrices)
        query, key = (
            self.node("RotaryEmbedding", part, "position_ids", *rotation, domain=FUSED)
            for part in (query, key)
        )
        attended = self.node(
            "MultiHeadAttention", query, key, value, "", "", mask, domain=FUSED, num_heads=heads
        )
        return self.multiply(attended, self.floats(f"{name}.Wo.weight"))

    def mlp(self, x: str, name: str) -> str:
        matrices = np.split(self.floats(f"{name}.Wi.weight"), 2)
        wide, gate = (self.multiply(x, matrix) for matrix in matrices)
        gated = self.node("Mul", self.activate(wide, self.config["hidden_activation"]), gate)
        # Not quantised: a few of these activations are so large that they would flatten the rest,
        # and the vectors' cosine with PyTorch's would fall from 0.998 to 0.97.
        return self.node("MatMul", gated, self.floats(f"{name}.Wo.weight").T)

    def rotation(self, theta: float) -> list[str]:
        """The cosines and sines of the rotary position embedding."""
        size = self.config["hidden_size"] // self.config["num_attention_heads"]
        angles = np.outer(np.arange(MAX_POSITIONS), theta ** (-np.arange(0, size, 2) / size))
        return [self.constant(wave(angles).astype(np.float32)) for wave in (np.cos, np.sin)]

    def window_mask(self, reach: int) -> str:
        """An attention bias that hides the tokens more than `reach` positions away."""
        positions = np.arange(MAX_POSITIONS)
        is_far = abs(positions[:, None] - positions) > reach
        bias = np.where(is_far, -1e4, 0).astype(np.float32)
        rows = self.node("Gather", bias, "position_ids", axis=0)
        square = self.node("Gather", rows, "position_ids", axis=2)  # Its shape is 1, n, 1, n.
        return self.node("Transpose", square, perm=[0, 2, 1, 3])

    def norm(self, x: str, name: str) -> str:
        scale = self.floats(f"{name}.weight")
        return self.node("LayerNormalization", x, scale, epsilon=self.config["norm_eps"])


FAMILIES = {"bert": Bert, "xlm-roberta": Bert, "modernbert": ModernBert}


def quantise(matrix: NDArray[np.float32], top: int) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Whole numbers from `-top` to `top`, and each row's scale. It overwrites the matrix."""
    scales = np.maximum(matrix.max(axis=1), -matrix.min(axis=1))[:, None].clip(1e-9) / top
    matrix /= scales  # In place, since a multilingual vocabulary's table takes hundreds of MB.
    return np.rint(matrix, out=matrix).astype(np.int8), scales


def convert(folder: Path) -> ModelProto:
    config = json.loads((folder / "config.json").read_bytes())
    if config.get("model_type") not in FAMILIES:
        raise SystemExit("only BERT, XLM-R and ModernBERT are converted; others need an ONNX file")
    weights = {}
    for name, array in load_file(folder / "model.safetensors").items():
        name = re.sub(r"^(?:bert|roberta|model)\.", "", name)
        # XLM-R's head is BERT's under other names.
        weights[name.replace("classifier.dense", "pooler.dense").replace(".out_proj", "")] = array
    return FAMILIES[config["model_type"]](config, weights).model()


if __name__ == "__main__":
    Path(sys.argv[2]).write_bytes(convert(Path(sys.argv[1])).SerializeToString())
