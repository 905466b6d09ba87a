"""What the compiled models share: the cache, the groups of texts that they work in, and the head."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from ..tasks.heads import Outputs
from .cache import INDEX_BYTES, Index
from .checkpoint import Checkpoint
from .dense import in_lanes
from .jit.handles import Handle

CACHE_BYTES = 115_000_000
_GROUP_WORDS = 4096
Result = TypeVar("Result")


class Network(ABC):
    """A model from words to logits or embeddings, in the three stages of the torch model.

    Args:
        checkpoint: What it is made from. All its weights have been read.
        weights: All that its kernel needs.
        cache_bytes: The size of its cache.
    """

    def __init__(self, checkpoint: Checkpoint, weights: Any, cache_bytes: int) -> None:
        checkpoint.refuse_unread_weights()
        self.heads = checkpoint.heads
        self.weights = weights
        self.slots = cache_bytes // (INDEX_BYTES + _bytes_of(self._new_records(1)))
        self.group_words = min(self.slots, _GROUP_WORDS)
        thresholds = np.array(checkpoint.config.get("thresholds") or ())
        self.thresholds = np.log(thresholds / (1 - thresholds))
        self._by_process: dict[int, Handle] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_by_process": {}}

    def compute(self, texts: Any) -> Outputs:
        """`texts` has `spans`, `bounds` and `part`, as `Words` describes them."""
        parts = self._in_groups(self._compute_group, texts)
        return parts[0] if len(parts) == 1 else Outputs.join(parts)

    def embed(self, texts: Any) -> np.ndarray:
        return np.concatenate(self._in_groups(self._embed_group, texts))

    @abstractmethod
    def _new_records(self, rows: int) -> Any:
        """Arrays, or tuples of them, with room for so many words' records."""

    @abstractmethod
    def _compute_group(self, handle: Handle, texts: Any) -> Outputs | None:
        """`handle` has the weights, and a cache's index and records. The result is None if the cache has no room."""

    @abstractmethod
    def _embed_group(self, handle: Handle, texts: Any) -> np.ndarray | None: ...

    def _in_groups(self, step: Callable[[Handle, Any], Result | None], texts: Any) -> list[Result]:
        process = os.getpid()
        if process not in self._by_process:  # A fork needs its own cache, since a thread left behind may hold the lock.
            self._by_process = {process: self._with_new_cache(self.slots)}
        groups = [texts] if len(texts.spans) <= self.group_words else _groups(texts, self.group_words)
        results = []
        for group in groups:
            handle = self._by_process[process]
            while (result := step(handle, group)) is None:
                handle = self._with_new_cache(len(group.spans))
            results.append(result)
        return results

    def _with_thresholds(self, logits: np.ndarray) -> np.ndarray:
        return self.heads.task.apply_thresholds(logits, self.thresholds, np) if self.thresholds.size else logits

    def _with_new_cache(self, slots: int) -> Handle:
        return Handle((self.weights, Index.empty(slots), self._new_records(slots + 1)))


def _bytes_of(arrays: Any) -> int:
    return sum(map(_bytes_of, arrays)) if isinstance(arrays, tuple) else arrays.nbytes


def _groups(texts: Any, words: int) -> Iterator[Any]:
    """Runs of texts with at most so many words, unless one text has more."""
    bounds = texts.bounds.tolist()
    first = 0
    while first < len(bounds) - 1:
        last = max(bisect_right(bounds, bounds[first] + words) - 1, first + 1)
        yield texts.part(first, last)
        first = last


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
