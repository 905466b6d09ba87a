"""The ONNX graphs of a checkpoint, traced from its torch modules. docs/export.md describes their inputs."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from onnxscript import opset18
from torch import Tensor, nn

from ..layers.words import Words, WordValues
from ..layouts.packing import Packing
from ..models.modeling_base import Batch
from ..models.unreadable import count_characters, readable_margins
from ..parsers.network import ParserNetwork, Scores
from ..tasks.heads import heads_of
from ..tasks.spans import doubted

SPELLING = ("input_ids", "piece_ids", "character_ids")
_LINEAR = ("word_hashes", "word_scores")

Fields = Mapping[str, Tensor]


def words_graph(model: Any, batch: Fields) -> Any:
    """What a model with open words takes from each word alone, so that a caller can keep it for the next text."""
    words = {name: batch[name].flatten(0, 1) for name in SPELLING}
    return _trace(model, lambda fields: _of_words(model, fields), words, ["words"])


def model_graph(model: Any, batch: Fields) -> Any:
    """From the batch format to `embeddings` and any `logits`. With open words, it starts where `words_graph` ends."""
    inputs = {name: field for name, field in batch.items() if name != "vocabulary_id"}
    if model.config.word_inputs == "open":
        with torch.no_grad():
            of_words = _of_words(model, {name: inputs.pop(name).flatten(0, 1) for name in SPELLING})
        inputs |= {name: field.unflatten(0, batch["input_ids"].shape) for name, field in of_words.items()}
    return _trace(model, lambda fields: _of_texts(model, fields), inputs, ["batch", "nodes"])


def parser_graph(network: ParserNetwork) -> Any:
    inputs = {"features": torch.from_numpy(network.describe(["abcdefg"])), "sentences": torch.arange(7) // 4}
    return _trace(network, lambda fields: Scores._asdict(network.score(**fields)), inputs, ["words"])


def _of_words(model: Any, fields: Fields) -> dict[str, Tensor]:
    """For a pair's linear path, each word as it is when the other text lacks it, and when that has it."""
    words = Words(*(fields.get(name) for name in SPELLING))  # type: ignore[arg-type]
    values = model.base_model.read_words(words)
    outputs = {"word_vectors": values.vectors, "word_projections": values.projections}
    if model.config.doubts_unreadable and model is not model.base_model:
        outputs["word_characters"] = count_characters(words)
    if (path := getattr(model, "linear_path", None)) and model.config.pairs:
        ways = [path.read_words(words, torch.full_like(words.ids, match)) for match in (0, 1)]
        for name, (unmatched, matched) in zip(_LINEAR, zip(*ways, strict=True), strict=True):
            outputs[name] = None if matched is None else torch.stack([unmatched, matched], dim=1)
    elif path:
        outputs.update(zip(_LINEAR, path.read_words(words, None), strict=True))
    return {name: output for name, output in outputs.items() if output is not None}


def _of_texts(model: Any, fields: Fields) -> dict[str, Tensor]:
    base = model.base_model
    batch = Batch.of(fields)
    packing = base.pack(batch)
    nodes = {name: packing.pack(field) for name, field in fields.items()}
    if "input_ids" in nodes:  # A closed vocabulary is one lookup, which needs no graph of its own.
        nodes |= _of_words(model, nodes)
    encoded = base.read_texts(WordValues(nodes["word_vectors"], nodes.get("word_projections")), batch, packing)
    outputs = {"embeddings": base.embed(encoded.features)}
    if model is base:
        return outputs

    heads = heads_of(vars(model.config))
    readable = readable_margins(nodes["word_characters"], packing) if "word_characters" in nodes else None
    if heads.text:
        linear_logits = _linear_logits(model, nodes, batch, packing) if model.linear_path else None
        logits, _ = model.classify(encoded, linear_logits, readable, batch, packing, None)
        outputs = {**outputs, "intent_logits": logits} if heads.spans else {"logits": logits, **outputs}
    if heads.spans:
        tag_logits = model.span_head(encoded.layers[-1], encoded.features, nodes.get("shape_ids"), packing)
        if readable is not None:
            tag_logits = doubted(tag_logits, readable[..., None], torch)
        outputs = {"logits": tag_logits, **outputs}
    return outputs


def _linear_logits(model: Any, nodes: Fields, batch: Batch, packing: Packing) -> Tensor:
    hashes, scores = map(nodes.get, _LINEAR)
    if model.config.pairs:
        hashes = _as_matched(hashes, nodes["exact_match"])
        scores = _as_matched(scores, nodes["exact_match"])
    return model.linear_path.read_texts(hashes, scores, model.base_model.word_positions(batch, packing), packing)


def _as_matched(both: Tensor | None, exact_match: Tensor) -> Tensor | None:
    """From `[nodes, 2, ...]`, the one of each node's two values that its `exact_match` names."""
    if both is None:
        return None
    is_matched = (exact_match > 0).view(-1, *[1] * (both.ndim - 2))
    return both[:, 1].where(is_matched, both[:, 0])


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
        custom_translation_table={
            torch.ops.aten.index_select.default: _gather,
            torch.ops.aten.index_add.default: _add_rows,
        },
        opset_version=18,
        verbose=False,
    )
    assert traced is not None
    ClearMetadataAndDocStringPass()(traced.model)  # They hold local paths.
    return traced.model_proto


def _gather(data: Any, dim: int, index: Any) -> Any:
    """The stock translation also reshapes the index. On one text, time goes by the number of operations."""
    return opset18.Gather(data, index, axis=dim)


def _add_rows(data: Any, dim: int, index: Any, source: Any) -> Any:
    """The stock translation is ScatterND, whose threads race in ONNX Runtime where an index repeats."""
    if len(source.shape) > 1:
        axes: Any = opset18.Constant(value_ints=[1])
        column = opset18.Unsqueeze(index, axes)
        index = opset18.Expand(column, opset18.Shape(source))
    return opset18.ScatterElements(data, index, source, axis=dim, reduction="add")
