"""What the compiled models share: the caches, the groups of texts that they work in, and the head."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from ..tasks.heads import Outputs
from .cache import Cache, slot_bytes
from .checkpoint import Checkpoint
from .compiling import Handle, handle_for, kernel
from .dense import in_lanes

CACHE_BYTES = 96_000_000
_GROUP_TEXTS = 256
_GROUP_WORDS = 4096
Result = TypeVar("Result")


class Network(ABC):
    """A model from words to logits or embeddings, in the three stages of the torch model.

    A thread borrows a cache for the length of a call. So there is no lock, and a fork cannot inherit one that is held.

    Args:
        checkpoint: What it is made from. All its weights have been read.
        weights: All that its kernel needs.
        widths: The numbers in a word's record, and in its record for the linear path.
        cache_bytes: The size of each cache.
    """

    def __init__(self, checkpoint: Checkpoint, weights: Any, widths: tuple[int, int], cache_bytes: int) -> None:
        checkpoint.refuse_unread_weights()
        self.heads = checkpoint.heads
        self.weights = weights
        self.widths = widths
        self.slots = cache_bytes // slot_bytes(*widths)
        thresholds = np.array(checkpoint.config.get("thresholds") or ())
        self.thresholds = np.log(thresholds / (1 - thresholds))
        self._idle: deque[Handle] = deque(maxlen=os.cpu_count())

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_idle": deque(maxlen=self._idle.maxlen)}

    def compute(self, texts: Any) -> Outputs:
        """`texts` has `content`, `spans` and `bounds`, as `Spelled` describes them."""
        parts = self._in_groups(self._compute_group, texts)
        return parts[0] if len(parts) == 1 else Outputs.join(parts)

    def embed(self, texts: Any) -> np.ndarray:
        return np.concatenate(self._in_groups(self._embed_group, texts))

    @abstractmethod
    def _compute_group(self, handle: Handle, texts: Any, first: int, last: int) -> Outputs:
        """The outputs for the texts from `first` to `last`. `handle` has the weights and a cache."""

    @abstractmethod
    def _embed_group(self, handle: Handle, texts: Any, first: int, last: int) -> np.ndarray: ...

    def _in_groups(self, run: Callable[[Handle, Any, int, int], Result], texts: Any) -> list[Result]:
        try:
            borrowed = self._idle.pop()
        except IndexError:
            borrowed = self._with_new_cache(self.slots)
        bounds = texts.bounds.tolist()
        results = []
        for first, last in _groups(bounds, min(self.slots, _GROUP_WORDS)):
            words = bounds[last] - bounds[first]
            handle = borrowed if words <= self.slots else self._with_new_cache(words)
            results.append(run(handle, texts, first, last))
        self._idle.append(borrowed)
        return results

    def _with_thresholds(self, logits: np.ndarray) -> np.ndarray:
        return self.heads.task.apply_thresholds(logits, self.thresholds, np) if self.thresholds.size else logits

    def _with_new_cache(self, slots: int) -> Handle:
        return handle_for((self.weights, Cache.empty(slots, *self.widths)))


def _groups(bounds: Sequence[int], words: int) -> Iterator[tuple[int, int]]:
    """Runs of texts with at most so many words, unless one text has more."""
    first = 0
    while first < len(bounds) - 1:
        last = min(max(bisect_right(bounds, bounds[first] + words) - 1, first + 1), first + _GROUP_TEXTS)
        yield first, last
        first = last


@kernel
def likeliest(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's likeliest class, and its probability. In NumPy this would be a third of the time for one text."""
    numbers, scores = np.zeros(len(logits), np.int64), np.empty(len(logits))
    for text, row in enumerate(logits):
        for label in range(len(row)):
            if row[label] > row[numbers[text]]:
                numbers[text] = label
        odds = 0.0
        for logit in row:
            odds += np.exp(logit - row[numbers[text]])
        scores[text] = 1 / odds
    return numbers, scores


def calibrated_head(checkpoint: Checkpoint, inputs: int) -> tuple[np.ndarray, np.ndarray, float]:
    """The head's weight and bias with its calibration built in, and the factor that this puts on other logits."""
    task = checkpoint.heads.text
    if not task:  # A base, or a tagger with no intents, never uses it.
        return np.zeros((1, inputs), np.float32), np.zeros(1, np.float32), 1.0
    weight, bias = checkpoint.linear("head.output", len(task.labels), inputs)
    scale, offsets = task.scale_and_offsets(checkpoint.config)
    return scale * weight, scale * bias + offsets, scale


def gate_matrices(checkpoint: Checkpoint, inputs: int, *, directions: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """The first layer as one weight and one bias, which give a word's shares of all gates.

    For each direction come its shares of its own i, o and u and of its children's f. Then come its shares of its
    parent's i, o and u and of its own f or, in a binary tree, its five as a left child and its five as a right one.
    """
    size = checkpoint.config["hidden_size"]
    layer = "model.encoder.layers.0"
    of_children = {"left": 5, "right": 5} if checkpoint.has(tree="constituency") else {"window": 3, "child_forget": 1}
    blocks = []
    for name, gates in {"node": 3, "parent_forget": 1, **of_children}.items():
        weight = checkpoint.weight(f"{layer}.{name}.weight", gates * size, inputs)
        bias = 0 * weight[:, 0] if name in of_children else checkpoint.weight(f"{layer}.{name}.bias", gates * size)
        block = in_lanes(np.column_stack([weight, bias]), parts=directions * gates)
        blocks.append(block.reshape(directions, -1, inputs + 1))
    both = np.concatenate(blocks, axis=1).reshape(-1, inputs + 1)
    return both[:, :-1], both[:, -1]
