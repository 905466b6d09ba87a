"""Off-topic scores, compiled: how near a text is to the training texts, and `Classes.apply_off_topic`."""

from __future__ import annotations

import numpy as np

from ..tasks.classes import LEAST_MARGIN
from .checkpoint import Checkpoint
from .compiling import kernel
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


@kernel
def apply_off_topic(logits: np.ndarray, margins: np.ndarray, none: int) -> None:
    """In place. `none` is the number of the `none_label`, or -1."""
    for text, row in enumerate(logits):
        if none < 0:
            factor = 1 / (1 + np.exp(-margins[text]))
            for label in range(len(row)):
                row[label] *= factor
        else:
            row[none] = max(row[none], row.max() - margins[text])
