"""Turn a BERT checkpoint into a small ONNX graph, without PyTorch.

Run as `python -m toolrouter.knowledge.convert FOLDER TARGET`, so that the memory goes back.
The graph reads one text at a time, so it needs no padding and no mask.
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

FUSED = "com.microsoft"  # The domain of onnxruntime's own operators.
POSITIONS = "embeddings.position_embeddings.weight"


class Bert:
    """Each method adds nodes to the graph, and returns the name of their output."""

    def __init__(self, folder: Path) -> None:
        self.config = json.loads((folder / "config.json").read_bytes())
        family = self.config.get("model_type")
        if family not in ("bert", "xlm-roberta") or self.config.get("hidden_act") != "gelu":
            raise SystemExit(
                "only BERT and XLM-R checkpoints are converted; others need ONNX files"
            )
        self.weights = {
            re.sub(r"^(?:ro)?berta?\.", "", name): array
            for name, array in load_file(folder / "model.safetensors").items()
        }
        if family == "xlm-roberta":  # BERT, but for where positions start and the head's names.
            self.weights[POSITIONS] = self.weights[POSITIONS][self.config["pad_token_id"] + 1 :]
            self.weights = {
                name.replace("classifier.dense", "pooler.dense").replace(".out_proj", ""): array
                for name, array in self.weights.items()
            }
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def model(self) -> ModelProto:
        x = self.embeddings()
        for number in range(self.config["num_hidden_layers"]):
            x = self.layer(x, f"encoder.layer.{number}")
        if "classifier.weight" in self.weights:
            first = self.node("Gather", x, np.array(0), axis=1)
            x = self.linear(self.node("Tanh", self.linear(first, "pooler.dense")), "classifier")
        inputs = [
            helper.make_tensor_value_info(name, TensorProto.INT64, [1, "length"])
            for name in ("input_ids", "token_type_ids", "position_ids")
        ]
        output = helper.make_tensor_value_info(x, TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, "bert", inputs, [output], self.constants)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid(FUSED, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=8)

    def embeddings(self) -> str:
        words = self.lookup("input_ids", "word")
        x = self.node("Add", words, self.lookup("token_type_ids", "token_type"))
        return self.add_and_norm(x, self.lookup("position_ids", "position"), "embeddings")

    def layer(self, x: str, name: str) -> str:
        parts = [self.linear(x, f"{name}.attention.self.{p}") for p in ("query", "key", "value")]
        heads = self.config["num_attention_heads"]
        seen = self.node("MultiHeadAttention", *parts, domain=FUSED, num_heads=heads)
        seen = self.linear(seen, f"{name}.attention.output.dense")
        x = self.add_and_norm(x, seen, f"{name}.attention.output")
        wide = self.node("Gelu", self.linear(x, f"{name}.intermediate.dense"), domain=FUSED)
        return self.add_and_norm(x, self.linear(wide, f"{name}.output.dense"), f"{name}.output")

    def lookup(self, ids: str, name: str) -> str:
        table, scales = _quantise(self.weights[f"embeddings.{name}_embeddings.weight"], 127)
        rows = self.node("Cast", self.node("Gather", table, ids), to=TensorProto.FLOAT)
        return self.node("Mul", rows, self.node("Gather", scales, ids))

    def linear(self, x: str, name: str) -> str:
        # Seven bits, since processors without VNNI overflow on eight.
        matrix, scales = _quantise(self.weights[f"{name}.weight"], 63)
        bias = self.floats(f"{name}.bias")
        return self.node(
            "DynamicQuantizeMatMul", x, matrix.T, scales.ravel(), "", bias, domain=FUSED
        )

    def add_and_norm(self, x: str, y: str, name: str) -> str:
        norm = [self.floats(f"{name}.LayerNorm.{part}") for part in ("weight", "bias")]
        epsilon = self.config["layer_norm_eps"]
        return self.node("LayerNormalization", self.node("Add", x, y), *norm, epsilon=epsilon)

    def floats(self, name: str) -> NDArray[np.float32]:
        return np.asarray(self.weights[name], np.float32)

    def node(self, operator: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        output = f"node{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def constant(self, array: NDArray[Any]) -> str:
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return self.constants[-1].name


def _quantise(matrix: NDArray[Any], top: int) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Whole numbers up to `top`, and each row's scale."""
    scales = np.maximum(matrix.max(axis=1), -matrix.min(axis=1)).astype(np.float32)[:, None]
    scales = scales.clip(1e-9) / top
    matrix /= scales  # In place, since a multilingual vocabulary's table takes 380 MB.
    return np.rint(matrix, out=matrix).astype(np.int8), scales


if __name__ == "__main__":
    Path(sys.argv[2]).write_bytes(Bert(Path(sys.argv[1])).model().SerializeToString())
