"""Off-topic scores, compiled: how near a text is to the training texts, and how much of it the model can read."""

from __future__ import annotations

import numpy as np

from ..tasks.classes import LEAST_MARGIN
from ..text.special_tokens import UNKNOWN_ID
from ..text.vocabulary import WORD_END
from .checkpoint import Checkpoint
from .compiling import inline, kernel
from .dense import Dense, apply
from .lanes import WIDTH, in_every_lane, largest, load
from .records import whole_lanes


def centres_of(checkpoint: Checkpoint) -> Dense:
    """From an embedding to its margin at each centre. Repeats of the centres fill the lanes."""
    config = checkpoint.config
    size = config["sentence_size"]
    count = config.get("centres") if checkpoint.heads.text else 0
    centres = checkpoint.weight("head.centres", count, size) if count else np.zeros((0, size))
    width = config.get("familiar_width")
    if not (count and width):
        return Dense.of(np.zeros((1, size), np.float32))
    centres = np.resize(centres, (whole_lanes(len(centres)), size))
    return Dense.of(centres / width, np.full(len(centres), -config["familiar_from"] / width))


@kernel
def find_margins(centres: Dense, embeddings: np.ndarray) -> np.ndarray:
    by_centre, margins = apply(centres, embeddings), np.empty(len(embeddings), np.float32)
    for text in range(len(margins)):
        best = in_every_lane(LEAST_MARGIN)
        for column in range(0, by_centre.shape[1], WIDTH):
            best = max(best, load(by_centre, text, column))
        margins[text] = largest(best)
    return margins


@inline
def write_sizes(sizes: np.ndarray, slots: np.ndarray, pieces: np.ndarray, characters: np.ndarray) -> None:
    """`count_characters`, for new words."""
    for word, slot in enumerate(slots):
        size = 0
        for character in characters[word]:
            size += character > WORD_END
        sizes[slot] = -size if pieces[word, 0] == UNKNOWN_ID else size


@kernel
def unreadable_shares(sizes: np.ndarray, slots: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """For each text, the share of its characters that are in words with no piece."""
    shares = np.empty(len(bounds) - 1, np.float32)
    for text in range(len(shares)):
        unreadable = every = 0
        for slot in slots[bounds[text] - bounds[0] : bounds[text + 1] - bounds[0]]:
            unreadable -= min(sizes[slot], 0)
            every += abs(sizes[slot])
        shares[text] = unreadable / max(every, 1)
    return shares


@kernel
def apply_off_topic(logits: np.ndarray, margins: np.ndarray, none: int) -> None:
    """`Classes.apply_off_topic`, in place. `none` is the number of the `none_label`, or -1."""
    for text, row in enumerate(logits):
        if none < 0:
            factor = 1 / (1 + np.exp(-margins[text]))
            for label in range(len(row)):
                row[label] *= factor
        else:
            row[none] = max(row[none], row.max() - margins[text])
