"""Why a model answered as it did: each phrase's label, or how a pair was matched."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ..models.encoder_mcsm import GatedConvolutions
from ..models.text_tree import Tree
from . import drawing
from .findings import Findings, Phrase, Verdict, Word
from .predictor import Predictor


@dataclass(frozen=True)
class Explanation(Findings):
    """What `explain` found. `print` it, show it in a notebook, or `save` it."""

    def to_svg(self) -> str:
        return drawing.as_svg(self)

    def to_html(self) -> str:
        """A whole page that needs no other file."""
        return drawing.as_page(self)

    def save(self, path: str | Path) -> None:
        """As SVG or HTML, by the name's ending."""
        forms = {".svg": self.to_svg, ".html": self.to_html, ".htm": self.to_html}
        if (suffix := Path(path).suffix.lower()) not in forms:
            raise ValueError(f"{path} ends in neither .svg nor .html. Choose one of them.")
        Path(path).write_text(forms[suffix](), encoding="utf-8")

    def __str__(self) -> str:
        return drawing.as_text(self)

    def _repr_html_(self) -> str:
        return f'<div style="overflow-x:auto">{self.to_svg()}</div>'


def explain(
    text: str | Tree, text_pair: str | Tree | None = None, *, model: Any = None, tokenizer: Any = None
) -> Explanation:
    """Explain the prediction for one text or one pair.

    Args:
        text: A string or a tree.
        text_pair: The second text, for a pair model.
        model: A checkpoint's folder or repo, or a loaded classifier. By default, the packaged sentiment model.
        tokenizer: Needed with a loaded classifier.
    """
    if not isinstance(model, torch.nn.Module):
        loaded = Predictor.load(model)
        model, tokenizer = loaded.model, loaded.tokenizer if tokenizer is None else tokenizer
    if tokenizer is None:
        raise ValueError("A loaded model needs its tokenizer: call explain(text, model=model, tokenizer=tokenizer).")
    trees = tokenizer.parse([text] if text_pair is None else [text, text_pair])
    batch = tokenizer(*trees, return_tensors="pt").to(model.device)
    names = tuple(model.config.id2label[number] for number in range(model.config.num_labels))
    was_training = model.training
    try:
        with torch.no_grad():
            model.eval()
            return (
                _explain_pair(model, batch, trees, names)
                if tokenizer.pairs
                else _explain_text(model, batch, trees[0], names)
            )
    finally:
        model.train(was_training)


def _verdict(logits: Tensor, names: tuple[str, ...]) -> Verdict:
    scores = logits if len(names) == 1 else logits.softmax(0)
    return Verdict(names[int(scores.argmax())], float(scores.max()))


def _explain_text(model: Any, batch: Any, tree: Tree, names: tuple[str, ...]) -> Explanation:
    output = model(**batch, output_node_logits=True)
    phrases = tuple(
        Phrase(start, end, parent - 1 if parent else None, position - 1 if position else None, *_verdict(logits, names))
        for (start, end), parent, position, logits in zip(
            tree.spans(), tree.parents, tree.word_positions, output.node_logits[0], strict=True
        )
    )
    return Explanation(*_verdict(output.logits[0], names), names, (tuple(map(Word, tree.words)),), phrases)


def _explain_pair(model: Any, batch: Any, trees: list[Tree], names: tuple[str, ...]) -> Explanation:
    gates: list[Tensor] = []
    hooks = [
        layer.register_forward_pre_hook(lambda layer, inputs: gates.append(layer.content_and_gates(*inputs)[1].mean(1)))
        for layer in model.modules()
        if isinstance(layer, GatedConvolutions)
    ]
    try:
        logits = model(**batch).logits[0]
    finally:
        for hook in hooks:
            hook.remove()
    mean_gates = torch.stack(gates).mean(0).tolist() if gates else [None] * batch["input_ids"].shape[1]
    fields = (batch[name][0].tolist() for name in ("token_type_ids", "word_positions", "exact_match"))
    found = {
        (side, place): (bool(matched), gate) for side, place, matched, gate in zip(*fields, mean_gates, strict=True)
    }
    texts = tuple(
        tuple(Word(word, *found[side, place]) for place, word in enumerate(tree.words, 1))
        for side, tree in enumerate(trees)
    )
    return Explanation(*_verdict(logits, names), names, texts, ())
