"""`--implied_pairs`: if a duplicates b, then whatever the labels say of a and c holds for b and c too."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from random import Random

import datasets
from scipy.cluster.hierarchy import DisjointSet

from ..data.encoding import encode_examples
from ..data.examples import Example
from ..data.prepared import Prepared
from ..models.text_words import unescape
from .model_setup import make_config
from .settings import Settings

logger = logging.getLogger(__name__)

Pair = Sequence[str]


def imply(
    pairs: Sequence[Pair], are_duplicates: Sequence[int], draws: int, held_out: Iterable[Pair] = ()
) -> Iterator[tuple[Pair, int]]:
    """New pairs and their labels. For each given pair, `draws` times, both texts are swapped for duplicates of theirs.

    Drawing, unlike listing every implied pair, keeps a large group of duplicates from outweighing all others. A pair
    that is given or `held_out`, in either order and however it is spaced or punctuated, is left out.
    """
    groups = DisjointSet(text for pair in pairs for text in pair)
    for pair, is_duplicate in zip(pairs, are_duplicates, strict=True):
        if is_duplicate:
            groups.merge(*pair)
    members = {text: group for group in map(sorted, groups.subsets()) for text in group}
    seen, random = {_key(pair) for pair in (*pairs, *held_out)}, Random(0)
    for (first, second), is_duplicate in zip(pairs, are_duplicates, strict=True):
        if groups.connected(first, second) == is_duplicate:  # Otherwise the labels contradict each other.
            for _ in range(draws):
                drawn = random.choice(members[first]), random.choice(members[second])
                if len(key := _key(drawn)) == 2 and key not in seen:
                    seen.add(key)
                    yield drawn, is_duplicate


def with_implied_pairs(prepared: Prepared, settings: Settings) -> Prepared:
    """With more training rows, none of which is a pair of dev or test."""
    texts = {name: split.with_format("arrow")["texts"][:].to_pylist() for name, split in prepared.splits.items()}
    given = texts.pop("train")
    labels = prepared.labels("train").tolist()
    implied = list(imply(given, labels, settings.model.implied_pairs, chain(*texts.values())))
    if not implied:
        return prepared
    logger.info(f"Adding {len(implied):,} pairs whose labels follow from those of the {len(given):,} training pairs.")
    examples = (Example("an implied pair", tuple(pair)) for pair, _ in implied)
    # The data may have been prepared elsewhere, with noun chunks that this model neither reads nor has a parser for.
    prepared.tokenizer.noun_chunks &= bool(getattr(make_config(settings), "phrase_size", 0))
    rows = encode_examples(examples, prepared.tokenizer, replace(settings.data, truncation=True))
    rows, train = rows.add_column("labels", [label for _, label in implied]), prepared.splits["train"]
    train = train.select_columns([name for name in train.column_names if name in rows.column_names])
    both = datasets.concatenate_datasets([train, rows.select_columns(train.column_names).cast(train.features)])
    facts = {**prepared.facts, "implied_pairs": len(implied)}
    return replace(prepared, splits={**prepared.splits, "train": both}, facts=facts)


def _key(pair: Pair) -> frozenset[str]:
    """Quora's dev and test come tokenised, with -LRB- for a bracket, and its training pairs do not."""
    return frozenset("".join(filter(str.isalnum, unescape(text).lower())) for text in pair)
