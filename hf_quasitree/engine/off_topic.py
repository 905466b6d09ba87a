"""Off-topic scores, compiled: how near a text is to the training texts, and how much of it the model can read."""

from __future__ import annotations

import math

import numpy as np

from ..tasks.classes import LEAST_MARGIN
from ..text.special_tokens import UNKNOWN_ID
from ..text.vocabulary import MAX_CHARACTERS, WORD_END
from .checkpoint import Checkpoint
from .jit.decorators import inline
from .jit.lanes import WIDEST, WIDTH, in_every_lane, largest, load


def margin_layer(checkpoint: Checkpoint) -> tuple[np.ndarray, np.ndarray]:
    """The weight and the bias from an embedding to its margin at each centre. The least margin fills the lanes."""
    config = checkpoint.config
    size = config["sentence_size"]
    count = config.get("centres") if checkpoint.heads.text else 0
    centres = checkpoint.weight("head.centres", count, size) if count else np.zeros((0, size))
    width = config.get("familiar_width")
    if not (count and width):
        return np.zeros((0, size)), np.zeros(0)
    filling = -count % WIDEST
    bias = [-config["familiar_from"] / width] * count + [LEAST_MARGIN] * filling
    return np.pad(centres / width, ((0, filling), (0, 0))), np.array(bias)


@inline
def best_margin(outputs: np.ndarray, text: int, first: int) -> float:
    """Of those from the column `first` on."""
    best = in_every_lane(LEAST_MARGIN)
    for column in range(first, outputs.shape[1], WIDTH):
        best = max(best, load(outputs, text, column))
    return largest(best)


@inline
def readable_size(pieces: np.ndarray, characters: np.ndarray) -> int:
    """A word's number of characters, as `character_ids` has them. It is negative for a word with no piece."""
    size = 0
    for at in range(MAX_CHARACTERS):
        size += characters[at] > WORD_END
    return -size if pieces[0] == UNKNOWN_ID else size


@inline
def unreadable_share(sizes: np.ndarray, slots: np.ndarray, first: int, last: int) -> float:
    """The share of a text's characters that are in words with no piece."""
    unreadable = every = 0
    for word in range(first, last):
        size = sizes[slots[word]]
        unreadable += -size if size < 0 else 0
        every += abs(size)
    return unreadable / max(every, 1)


@inline
def apply_off_topic(logits: np.ndarray, text: int, margin: float, none: int) -> None:
    """`Classes.apply_off_topic`, in place. `none` is the number of the `none_label`, or -1."""
    if none < 0:
        factor = np.float32(1 / (1 + math.exp(-margin)))
        for label in range(logits.shape[1]):
            logits[text, label] *= factor
    else:
        highest = logits[text, none]
        for label in range(logits.shape[1]):
            highest = max(highest, logits[text, label])
        logits[text, none] = max(logits[text, none], highest - margin)
