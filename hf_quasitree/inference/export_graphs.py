"""The ONNX graphs of a checkpoint, traced from its torch modules. docs/export.md describes their inputs."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from onnxscript import opset18
from torch import Tensor, nn

from ..models.inputs_words import Words
from ..models.parser_network import ParserNetwork, Scores

SPELLING = ("input_ids", "piece_ids", "character_ids")

Fields = Mapping[str, Tensor]


def words_graph(model: Any, batch: Fields) -> Any:
    """What a model with open words takes from each word alone, so that a caller can keep it for the next text."""
    words = {name: batch[name].flatten(0, 1) for name in SPELLING}
    return _trace(model, lambda fields: _of_words(model, fields), words, ["words"])


def model_graph(model: Any, batch: Fields) -> Any:
    """From the batch format to `embeddings` and any `logits`. With open words, it starts where `words_graph` ends."""
    model, inputs = copy.deepcopy(model), dict(batch)
    inputs.pop("vocabulary_id", None)
    if model.config.word_inputs == "open":
        with torch.no_grad():
            of_words = _of_words(model, {name: inputs.pop(name).flatten(0, 1) for name in SPELLING})
        inputs |= {name: field.unflatten(0, batch["input_ids"].shape) for name, field in of_words.items()}

    def compute(fields: Fields) -> Fields:
        if model.config.word_inputs == "open":
            fields = _take_words_as_given(model, dict(fields))
        outputs = {"embeddings": _remember_encoding(model.base_model)(**fields).pooler_output}
        return outputs if model is model.base_model else {"logits": model(**fields).logits, **outputs}

    return _trace(model, compute, inputs, ["batch", "nodes"])


def parser_graph(network: ParserNetwork) -> Any:
    inputs = {"features": torch.from_numpy(network.describe(["abcdefg"])), "sentences": torch.arange(7) // 4}
    return _trace(network, lambda fields: Scores._asdict(network.score(**fields)), inputs, ["words"])


def _of_words(model: Any, fields: Fields) -> dict[str, Tensor]:
    """For a pair's linear path, each word as it is when the other text lacks it, and when that has it."""
    words = Words(*(fields[name] for name in SPELLING))
    outputs = {"word_vectors": model.base_model.inputs.words(words)}
    if getattr(model, "linear_path", None) and model.config.pairs:
        ways = [model.linear_path.of_words(words.characters, torch.full_like(words.ids, match)) for match in (0, 1)]
        outputs["word_hashes"], outputs["word_scores"] = (torch.stack(both, dim=1) for both in zip(*ways, strict=True))
    elif getattr(model, "linear_path", None):
        outputs["word_hashes"], outputs["word_scores"] = model.linear_path.of_words(words.characters, None)
    return outputs


def _take_words_as_given(model: Any, fields: dict[str, Tensor]) -> dict[str, Tensor]:
    """Make the model use `_of_words`' outputs. Returns its arguments, in which the spelling is zeros that go unread."""
    vectors = fields.pop("word_vectors").flatten(0, 1)
    model.base_model.inputs.words.forward = lambda words: vectors
    if "word_hashes" in fields:
        hashes, scores = (fields.pop(name).flatten(0, 1) for name in ("word_hashes", "word_scores"))
        if model.config.pairs:
            matches = fields["exact_match"].flatten() > 0
            hashes, scores = (
                hashes[:, 1].where(matches, hashes[:, 0]),
                scores[:, 1].where(matches[:, None], scores[:, 0]),
            )
        model.linear_path.of_words = lambda characters, exact_match: (hashes, scores)
    zeros = torch.zeros_like(fields["attention_mask"])
    return {**fields, "input_ids": zeros, "piece_ids": zeros[..., None], "character_ids": zeros[..., None]}


def _remember_encoding(base: Any) -> Any:
    """So that the classifier, which is called next on the same batch, adds only its head to the graph."""

    def encode_once(batch: Any, **options: Any) -> Any:
        encoded = type(base)._encode(base, batch, **options)
        base._encode = lambda *_, **__: encoded
        return encoded

    base._encode = encode_once
    return base


def _trace(owner: nn.Module, compute: Callable[[Fields], Fields], inputs: Fields, axes: Sequence[str]) -> Any:
    """`owner` holds the weights. `axes` names the first axes of every input, which may have any size."""
    output_names: list[str] = []

    class Graph(nn.Module):
        def forward(self, fields: Fields) -> tuple[Tensor, ...]:
            outputs = compute(fields)
            output_names[:] = outputs
            return tuple(outputs.values())

    graph, example = Graph().eval(), {"fields": {name: field.clone() for name, field in inputs.items()}}
    graph.owner, any_size = owner, dict.fromkeys(range(len(axes)), torch.export.Dim.DYNAMIC)
    with torch.no_grad():
        program = torch.export.export(graph, (), example, dynamic_shapes={"fields": dict.fromkeys(inputs, any_size)})
    traced = torch.onnx.export(
        program,
        input_names=list(inputs),
        output_names=output_names,
        dynamic_shapes={"fields": {name: dict(enumerate(axes)) for name in inputs}},
        custom_translation_table={torch.ops.aten.index_select.default: _gather},
        opset_version=18,
        verbose=False,
    )
    assert traced is not None
    ClearMetadataAndDocStringPass()(traced.model)  # They hold local paths.
    return traced.model_proto


def _gather(data: Any, dim: int, index: Any) -> Any:
    """The stock translation also reshapes the index. On one text, time goes by the number of operations."""
    return opset18.Gather(data, index, axis=dim)
