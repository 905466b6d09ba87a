"""Training the built-in parser on trees, and measuring how well it agrees with them."""

from __future__ import annotations

import operator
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
_BATCH = 64
_EPOCHS = 14
_MIN_STEPS = 150
_MAX_STEPS = 4000
_IGNORED = -100
"""The target that stands for none, which is also the one that `cross_entropy` ignores."""
# The columns of `_Example.targets`.
_HEAD_IS_LEFT = 0
_IN_NOUN_CHUNK = 1
_RELATION = 2


class _Example(NamedTuple):
    """One sentence's features and targets. Gap `i` lies between the words `i` and `i + 1`."""

    features: Tensor
    splits: Tensor
    """`[inner nodes, 4]`: the span's first gap, its number of gaps, its true gap, and 1 if from a dependency tree."""
    targets: Tensor
    """`[words, 3]`: whether the head is left of the next gap, whether the word is in a noun chunk, and its relation."""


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
            narrowed = narrow(torch.from_numpy(vectors[list(rows.values())]), TABLE_WIDTH)
            network.word_table.table.weight.data[len(SPECIAL_TOKENS) :] = narrowed
        if not keep_rare_words:
            _freeze_rare_rows(network, trees)
        _fit(network, [_example(tree, network) for tree in sentences])
    skills: set[str] = {tree.kind for tree in sentences if any(tree.parents)}
    if any(tree.noun_chunks for tree in sentences):
        skills.add("noun_chunks")
    return BuiltinParser.from_network(network, language, sorted(skills))


def agreement(parser: BuiltinParser, trees: Sequence[Tree]) -> dict[str, float]:
    """The share of the brackets, heads or noun-chunk words of these trees, all of one kind, that the parser gets too.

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
            hits["heads"] += map(operator.eq, ours.heads, theirs.heads)
        hits["noun_chunks"] += map(operator.eq, ours.noun_chunks or (), theirs.noun_chunks or ())
    return {name: sum(found) / len(found) for name, found in hits.items() if found}


def _freeze_rare_rows(network: ParserNetwork, trees: Sequence[Tree]) -> None:
    """Keeps training from changing the rows of words and spellings that only a few sentences have."""
    words = shared_parts(trees, lambda tree: network.features([tree.words])[:, 0].tolist())
    spellings = shared_parts(trees, lambda tree: network.features([tree.words])[:, 1:].flatten().tolist())
    for table, shared in ((network.word_table.table, words), (network.spelling_table, spellings)):
        train_only(table.weight, torch.tensor([row in shared for row in range(table.num_embeddings)]))


def _sentences(tree: Tree) -> Iterator[Tree]:
    """Each sentence that is short enough. Plain words, where every word is a root, count as one sentence."""
    ends = sorted(end for (_, end), parent in zip(tree.spans(), tree.parents, strict=True) if not parent)
    is_plain_words = not any(tree.parents)
    if is_plain_words:
        ends = ends[-1:]
    for start, end in pairwise([0, *ends]):
        if end - start > _MAX_WORDS:
            continue
        if len(ends) == 1:
            yield tree
        else:
            yield tree._keep_words([start <= place < end for place in range(ends[-1])])


def _example(tree: Tree, network: ParserNetwork) -> _Example:
    is_dependency = tree.kind == "dependency"
    binary = tree.binarize() if is_dependency else tree
    spans = binary.spans()
    targets = np.full((len(tree.words), 3), _IGNORED)
    heads = tree.heads if is_dependency else []
    splits = []
    for node, (start, end) in enumerate(spans):
        if end - start <= 1:
            continue
        right_start, _ = spans[node - 1]  # In post-order, the node before an inner node is its right child.
        gap = right_start - 1
        splits.append((start, end - start - 1, gap, is_dependency))
        if is_dependency:
            # The span's head is the one word whose own head lies outside it. Heads count from 1.
            targets[gap, _HEAD_IS_LEFT] = all(start < head <= end for head in heads[right_start:end])
    if tree.noun_chunks:
        targets[:, _IN_NOUN_CHUNK] = tree.noun_chunks
    if is_dependency:
        targets[:, _RELATION] = [network.relations.index(name) if name else _IGNORED for name in tree.relations]
    return _Example(
        features=network.features([tree.words]),
        splits=torch.tensor(splits, dtype=torch.long).view(-1, 4),
        targets=torch.from_numpy(targets),
    )


def _fit(network: ParserNetwork, examples: list[_Example]) -> None:
    steps = min(max(_EPOCHS * len(examples) // _BATCH, _MIN_STEPS), _MAX_STEPS)
    table = network.word_table.table.weight
    groups: list[dict[str, Any]] = [
        {"params": [weight for weight in network.parameters() if weight is not table]},
        {"params": [table], "weight_decay": 0},
    ]
    optimizer = torch.optim.AdamW(groups, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, [1e-2, 3e-3], total_steps=steps, pct_start=0.1)
    waiting: list[int] = []
    for _ in trange(steps, desc="Training the builtin parser", disable=None):
        if not waiting:
            waiting = torch.randperm(len(examples)).tolist()
        batch = [examples[number] for number in waiting[:_BATCH]]
        waiting = waiting[_BATCH:]
        features = torch.cat([example.features for example in batch])
        splits = torch.cat([example.splits for example in batch])
        targets = torch.cat([example.targets for example in batch])
        lengths = torch.tensor([len(example.features) for example in batch])
        split_counts = torch.tensor([len(example.splits) for example in batch])
        sentence_starts = (lengths.cumsum(0) - lengths).repeat_interleave(split_counts)
        loss = _loss(network(features, lengths), splits, sentence_starts, targets) / len(features)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()


def _loss(scores: Scores, splits: Tensor, sentence_starts: Tensor, targets: Tensor) -> Tensor:
    """The summed loss of a batch: a softmax over the gaps of each true span, and a plain classification for the rest.

    `sentence_starts` has, for each split, the position in the batch of its sentence's first word.
    """
    loss = _split_loss(scores, splits, sentence_starts)
    flags = targets[:, [_HEAD_IS_LEFT, _IN_NOUN_CHUNK]]
    logits = torch.stack([scores.head_is_left, scores.in_noun_chunk], dim=1)
    has_target = (flags != _IGNORED).float()
    loss = loss + F.binary_cross_entropy_with_logits(logits, flags.clamp(min=0).float(), has_target, reduction="sum")
    has_relations = scores.relation.shape[1] > 0
    if has_relations:
        loss = loss + 0.5 * F.cross_entropy(scores.relation, targets[:, _RELATION], reduction="sum")
    return loss


def _split_loss(scores: Scores, splits: Tensor, sentence_starts: Tensor) -> Tensor:
    """The sum over spans of `logsumexp(the scores of its gaps) - the score of its true gap`."""
    first_gaps, gap_counts, true_gaps, is_dependency = splits.T
    # The scores for dependency trees follow those for constituency trees, so one index picks from either.
    gap_scores = torch.cat([scores.constituency_gap, scores.dependency_gap])
    shifts = sentence_starts + is_dependency * len(scores.constituency_gap)

    # The candidates are the gaps of all spans, in one flat list. `spans` has the span of each.
    spans = torch.repeat_interleave(gap_counts)
    first_candidates = gap_counts.cumsum(0) - gap_counts
    gaps = torch.arange(len(spans)) + (first_gaps + shifts - first_candidates)[spans]
    candidates = gap_scores.index_select(0, gaps)

    peaks = gap_scores.new_zeros(len(splits)).scatter_reduce(0, spans, candidates.detach(), "amax", include_self=False)
    sums = gap_scores.new_zeros(len(splits)).index_add(0, spans, (candidates - peaks[spans]).exp())
    return (sums.log() + peaks - gap_scores[true_gaps + shifts]).sum()
