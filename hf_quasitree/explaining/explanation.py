"""Why a model answered as it did. Words are taken out and the model is asked again, so it holds for any model."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..data.labels.sst import LABELS as SST_LABELS
from ..data.languages import foreign_language
from ..layers.mcsm_blocks import GatedConvolutions
from ..parsers.builtin import BuiltinParser
from ..serving.with_torch import TorchModel
from ..text.tree import Tree
from . import drawing, outline
from .findings import Effect, Findings, Phrase, Word

_MAX_RUNS = 150  # The model reads a text again for each run of words that is taken out.
_LONGEST_PHRASE = 3
_STRONGEST, _LEAST_SHARE = 5, 0.05
_MAX_PHRASE_WORK = 500_000  # Phrases times words.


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
        return outline.as_text(self)

    def _repr_html_(self) -> str:
        return self.to_svg()


def explain(
    text: str | Tree,
    text_pair: str | Tree | None = None,
    *,
    model: Any = None,
    tokenizer: Any = None,
    label: str | None = None,
) -> Explanation:
    """Explain the prediction for one text or one pair. For a tagger, it explains the intent.

    Args:
        text: A string or a tree.
        text_pair: The second text, for a pair model.
        model: A checkpoint's folder or repo, or a loaded classifier. By default, the packaged sentiment model.
        tokenizer: Needed with a loaded classifier.
        label: The label to explain. By default, the one with the highest score.
    """
    if not isinstance(model, torch.nn.Module):
        loaded = TorchModel.load(model)
        model, tokenizer = loaded.model, loaded.tokenizer if tokenizer is None else tokenizer
    if tokenizer is None:
        raise ValueError("A loaded model needs its tokenizer: call explain(text, model=model, tokenizer=tokenizer).")
    classifier = TorchModel(model, tokenizer)
    was_training = model.training
    if label is not None and label not in classifier.task.labels:
        raise ValueError(f'The model has no label "{label}". Choose one of {", ".join(classifier.task.labels)}.')
    try:
        with torch.no_grad():
            model.eval()
            return _explain(classifier, tokenizer.parse([text] if text_pair is None else [text, text_pair]), label)
    finally:
        model.train(was_training)


def _explain(classifier: TorchModel, trees: list[Tree], label: str | None) -> Explanation:
    task = classifier.task
    config = classifier.model.config
    runs, longer = zip(*(_spans_to_remove(side, len(tree.words)) for side, tree in enumerate(trees)), strict=True)
    spans = [span for of_text in (*runs, *longer) for span in of_text]
    logits = _logits(classifier, [trees, *(_without(trees, *span) for span in spans)])
    scores = task.probabilities(logits)
    number = int(logits[0].argmax()) if label is None else task.labels.index(label)
    evidence = task.log_odds(logits, number)
    effects = [
        Effect(side, start, end, float(evidence[0] - evidence[row]), float(scores[row, number]))
        for row, (side, start, end) in enumerate(spans, 1)
    ]
    # Checkpoints from before `phrase_labels` can be told only by SST's five classes.
    learned_phrases = len(trees) == 1 and (config.phrase_labels or task.labels == SST_LABELS["fine"])
    return Explanation(
        label=task.labels[number],
        score=float(scores[0, number]),
        label_names=task.labels,
        texts=_pair_words(classifier, trees) if len(trees) == 2 else (tuple(map(Word, trees[0].words)),),
        phrases=() if len(trees) == 2 else _phrases(classifier, trees[0], learned_phrases),
        scores=tuple(scores[0].tolist()),
        effects=tuple(effects[: sum(map(len, runs))]),
        strongest=tuple(_strongest(effects)),
        learned_phrases=learned_phrases,
    )


def _spans_to_remove(side: int, size: int) -> tuple[list[tuple[int, int, int]], list[tuple[int, int, int]]]:
    """Runs that cover the text, one word each unless it is long. Then short phrases, which may matter only whole."""
    step = -(-size // _MAX_RUNS)
    runs = [(side, start, min(start + step, size)) for start in range(0, size, step) if size > 1]
    lengths = range(2, min(_LONGEST_PHRASE + 1, size)) if step == 1 else ()
    return runs, [(side, start, start + length) for length in lengths for start in range(size - length + 1)]


def _without(trees: list[Tree], side: int, start: int, end: int) -> list[Tree]:
    """The other words keep their places in the tree, so that no change comes from the parser."""
    shorter = trees[side]._keep_words([not start <= place < end for place in range(len(trees[side].words))])
    return [*trees[:side], shorter, *trees[side + 1 :]]


def _logits(classifier: TorchModel, rows: Sequence[Sequence[Any]]) -> np.ndarray:
    return classifier.text_logits(classifier._encode(list(zip(*rows, strict=True)))).astype(float)


def _strongest(effects: Sequence[Effect]) -> list[Effect]:
    """A phrase is preferred to its words only if it weighs clearly more than any one of them."""
    chosen: list[Effect] = []
    for effect in sorted(effects, key=lambda one: -abs(one.weight) / (one.end - one.start) ** 0.5):
        if not any(one.side == effect.side and one.start < effect.end and effect.start < one.end for one in chosen):
            chosen.append(effect)
        if len(chosen) == _STRONGEST:
            break
    chosen.sort(key=lambda one: -abs(one.weight))
    return [one for one in chosen if abs(one.weight) >= _LEAST_SHARE * abs(chosen[0].weight)]


def _phrases(classifier: TorchModel, tree: Tree, learned_phrases: bool) -> tuple[Phrase, ...]:
    """The model reads each phrase as a text of its own or, if there are very many, each sentence."""
    tokenizer, task, places = classifier.tokenizer, classifier.task, range(len(tree.words))
    is_english = tokenizer.language == "en" and not foreign_language([" ".join(tree.words)])
    lacks_syntax = learned_phrases and tokenizer.parser == "chain" and is_english
    nodes = list(_nodes(_syntax(tree) if lacks_syntax else tree))
    if len(nodes) * len(places) > _MAX_PHRASE_WORK:
        nodes = [(start, end, parent, word) for start, end, parent, word in nodes if parent is None]
    rows = [[tree._keep_words([start <= place < end for place in places])] for start, end, *_ in nodes]
    scores = task.probabilities(_logits(classifier, rows))
    return tuple(
        Phrase(*node, task.labels[row.argmax()], float(row.max())) for node, row in zip(nodes, scores, strict=True)
    )


def _nodes(tree: Tree) -> Iterator[tuple[int, int, int | None, int | None]]:
    for (start, end), parent, position in zip(tree.spans(), tree.parents, tree.word_positions, strict=True):
        yield start, end, parent - 1 if parent else None, position - 1 if position else None


def _syntax(tree: Tree) -> Tree:
    """The same words and sentences in the packaged parser's phrases."""
    words = tree.words
    starts = sorted(start for start, _, parent, _ in _nodes(tree) if parent is None)
    sentences = [words[start:end] for start, end in zip(starts, [*starts[1:], len(words)], strict=True)]
    return Tree.join(BuiltinParser.packaged("en").parse(sentences, "constituency"))


def _pair_words(classifier: TorchModel, trees: list[Tree]) -> tuple[tuple[Word, ...], ...]:
    model = classifier.model
    batch = classifier.tokenizer(*trees, return_tensors="pt").to(model.device)
    gates: list[Tensor] = []
    hooks = [
        layer.register_forward_pre_hook(lambda layer, inputs: gates.append(layer.content_and_gates(*inputs)[1].mean(1)))
        for layer in model.modules()
        if isinstance(layer, GatedConvolutions)
    ]
    try:
        model(**batch)
    finally:
        for hook in hooks:
            hook.remove()
    mean_gates = torch.stack(gates).mean(0).tolist() if gates else [None] * batch["input_ids"].shape[1]
    fields = (batch[name][0].tolist() for name in ("token_type_ids", "word_positions", "exact_match"))
    found = {
        (side, place): (bool(matched), gate) for side, place, matched, gate in zip(*fields, mean_gates, strict=True)
    }
    return tuple(
        tuple(Word(word, *found[side, place]) for place, word in enumerate(tree.words, 1))
        for side, tree in enumerate(trees)
    )
