"""Teaching the built-in parser from trees, and measuring how well it agrees with them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from tqdm.auto import trange

from ..data.privacy import shared_parts, train_only
from ..parsers.builtin import BuiltinParser
from ..parsers.network import TABLE_WIDTH, ParserNetwork, Scores
from ..text.special_tokens import SPECIAL_TOKENS
from ..text.tree import Tree
from ..text.words import normalize
from .vectors import narrow

MAX_SENTENCES = 40_000
_MAX_WORDS = 120  # The loss is quadratic in a deep tree's length.
_VOCABULARY = 16_000
_BATCH, _EPOCHS, _MIN_STEPS, _MAX_STEPS = 64, 14, 150, 4000
_NONE = -100


class _Lesson(NamedTuple):
    """One sentence's targets."""

    features: Tensor
    splits: Tensor
    """`[inner nodes, 4]`: the span's first gap, its number of gaps, the right gap, and 1 if from a dependency tree."""
    targets: Tensor
    """`[words, 3]`: whether the head is left of the next gap, whether in a noun chunk, and the relation."""


def train_parser(
    trees: Sequence[Tree],
    language: str,
    vocabulary: Sequence[str],
    vectors: np.ndarray | None,
    *,
    keep_rare_words: bool = True,
) -> BuiltinParser:
    """Learn whatever the trees show: constituents, dependencies, noun chunks. The result depends on the inputs alone.

    `vocabulary` is in order of frequency, and `vectors` has its rows after those of the special tokens.
    """
    sentences = [sentence for tree in trees for sentence in _sentences(tree)]
    if not sentences:
        raise ValueError(
            f"No sentence has {_MAX_WORDS} words or fewer to teach the builtin parser. Pass --inference_parser."
        )
    relations = sorted({label for tree in sentences if tree.kind == "dependency" for label in tree.labels if label})
    rows: dict[str, int] = {}
    for row, word in enumerate(vocabulary[:_VOCABULARY], len(SPECIAL_TOKENS)):
        rows.setdefault(word.lower(), row)
    if vectors is None:  # A word seen once teaches more as an unknown one.
        counts = Counter(normalize(word, lower=True) for tree in sentences for word in tree.words)
        rows = {word: row for word, row in rows.items() if counts[word] > 1}
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        network = ParserNetwork(list(rows), relations)
        if vectors is not None and vectors.shape[1] >= TABLE_WIDTH:
            network.word_table.table.weight.data[len(SPECIAL_TOKENS) :] = narrow(
                torch.from_numpy(vectors[list(rows.values())]), TABLE_WIDTH
            )
        if not keep_rare_words:
            _freeze_rare_rows(network, trees)
        _fit(network, [_lesson(tree, network) for tree in sentences])
    skills = {tree.kind for tree in sentences if any(tree.parents)} | {
        "noun_chunks" for tree in sentences if tree.noun_chunks
    }
    return BuiltinParser.from_network(network, language, sorted(skills))


def agreement(parser: BuiltinParser, trees: Sequence[Tree]) -> dict[str, float]:
    """With trees of one kind: the share of their brackets, heads or noun-chunk words that the parser gets too.

    Both trees are binary and over the same words, so the share of brackets is also their unlabelled F1.
    """
    sentences = [sentence for tree in trees for sentence in _sentences(tree)]
    if not sentences:
        return {}
    kind = sentences[0].kind if sentences[0].kind in parser.description["skills"] else None
    parsed = parser.parse([tree.words for tree in sentences], kind, noun_chunks=sentences[0].noun_chunks is not None)
    hits: dict[str, list[bool]] = {"bracket_f1": [], "heads": [], "noun_chunks": []}
    for ours, theirs in zip(parsed, sentences, strict=True):
        if kind == "constituency":
            found = set(ours.spans())
            hits["bracket_f1"] += [(start, end) in found for start, end in theirs.spans() if end - start > 1]
        elif kind:
            hits["heads"] += map(int.__eq__, ours.heads, theirs.heads)
        hits["noun_chunks"] += map(int.__eq__, ours.noun_chunks or (), theirs.noun_chunks or ())
    return {name: sum(found) / len(found) for name, found in hits.items() if found}


def _freeze_rare_rows(network: ParserNetwork, trees: Sequence[Tree]) -> None:
    words = shared_parts(trees, lambda tree: network.features([tree.words])[:, 0].tolist())
    spellings = shared_parts(trees, lambda tree: network.features([tree.words])[:, 1:].flatten().tolist())
    for table, shared in ((network.word_table.table, words), (network.spelling_table, spellings)):
        train_only(table.weight, torch.tensor([row in shared for row in range(table.num_embeddings)]))


def _sentences(tree: Tree) -> Iterator[Tree]:
    """Each sentence that is short enough. Plain words, where every word is a root, count as one."""
    ends = sorted(end for (_, end), parent in zip(tree.spans(), tree.parents, strict=True) if not parent)
    for start, end in pairwise([0, *(ends if any(tree.parents) else ends[-1:])]):
        if end - start <= _MAX_WORDS:
            yield (
                tree
                if end - start == ends[-1]
                else tree._keep_words([start <= place < end for place in range(ends[-1])])
            )


def _lesson(tree: Tree, network: ParserNetwork) -> _Lesson:
    is_dependency = tree.kind == "dependency"
    binary = tree.binarize() if is_dependency else tree
    spans = binary.spans()
    # In post-order, the node before an inner node is its right child.
    splits = [
        (start, end - start - 1, spans[node - 1][0] - 1) for node, (start, end) in enumerate(spans) if end - start > 1
    ]
    targets = np.full((len(tree.words), 3), _NONE)
    if tree.noun_chunks:
        targets[:, 1] = tree.noun_chunks
    if is_dependency:
        heads = tree.heads
        for start, gaps, gap in splits:
            targets[gap, 0] = not any(
                not start < head <= start + gaps + 1 for head in heads[gap + 1 : start + gaps + 1]
            )
        targets[:, 2] = [network.relations.index(relation) if relation else _NONE for relation in tree.relations]
    flagged = torch.tensor([(*split, is_dependency) for split in splits], dtype=torch.long).view(-1, 4)
    return _Lesson(network.features([tree.words]), flagged, torch.from_numpy(targets))


def _fit(network: ParserNetwork, lessons: list[_Lesson]) -> None:
    steps = min(max(_EPOCHS * len(lessons) // _BATCH, _MIN_STEPS), _MAX_STEPS)
    table = network.word_table.table.weight
    groups: list[dict[str, Any]] = [
        {"params": [weight for weight in network.parameters() if weight is not table]},
        {"params": [table], "weight_decay": 0},
    ]
    optimizer = torch.optim.AdamW(groups, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, [1e-2, 3e-3], total_steps=steps, pct_start=0.1)
    waiting: list[int] = []
    for _ in trange(steps, desc="Training the builtin parser", disable=None):
        waiting = waiting or torch.randperm(len(lessons)).tolist()
        batch, waiting = [lessons[number] for number in waiting[:_BATCH]], waiting[_BATCH:]
        features, splits, targets = (torch.cat(parts) for parts in zip(*batch, strict=True))
        lengths = torch.tensor([len(lesson.features) for lesson in batch])
        starts = (lengths.cumsum(0) - lengths).repeat_interleave(torch.tensor([len(lesson.splits) for lesson in batch]))
        (_loss(network(features, lengths), splits, starts, targets) / len(features)).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()


def _loss(scores: Scores, splits: Tensor, sentence_starts: Tensor, targets: Tensor) -> Tensor:
    """A softmax over the gaps of each true span, and a plain classification for the rest."""
    gap_scores = torch.cat([scores.constituency_gap, scores.dependency_gap])
    firsts, counts, rights, is_dependency = splits.T
    shifts = sentence_starts + is_dependency * len(targets)
    spans = torch.repeat_interleave(counts)
    gaps = torch.arange(len(spans)) + (firsts + shifts - counts.cumsum(0) + counts)[spans]
    candidates = gap_scores.index_select(0, gaps)
    peaks = gap_scores.new_zeros(len(splits)).scatter_reduce(0, spans, candidates.detach(), "amax", include_self=False)
    sums = gap_scores.new_zeros(len(splits)).index_add(0, spans, (candidates - peaks[spans]).exp())
    loss = (sums.log() + peaks - gap_scores[rights + shifts]).sum()
    flags = targets[:, :2]
    logits = torch.stack([scores.head_is_left, scores.in_noun_chunk], dim=1)
    loss = loss + F.binary_cross_entropy_with_logits(
        logits, flags.clamp(min=0).float(), (flags != _NONE).float(), reduction="sum"
    )
    if scores.relation.shape[1]:
        loss = loss + 0.5 * F.cross_entropy(scores.relation, targets[:, 2], reduction="sum")
    return loss
