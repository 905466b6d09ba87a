"""The loss of a base, which teaches it to tell near neighbours apart, and the batches of neighbours that it needs."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.data import Sampler

from ..kernels.backend import without_autocast

_SCALE = 20.0
_RANKING_WEIGHT = 0.2
_GROUP_SIZE = 16


def similarity_loss(student: Tensor, teacher: Tensor) -> Tensor:
    """`1 - cosine`, and two losses on how the texts of a batch rank each other. `student` has length 1.

    One is the KL divergence between the teacher's and the student's similarities to the other texts. The other is
    contrastive: each of the student's vectors must pick out its own among the teacher's.
    """
    with without_autocast(student.device):
        teacher = F.normalize(teacher.float(), dim=1)
        to_teacher = student @ teacher.T
        numbers = torch.arange(len(student), device=student.device)
        is_itself = numbers[:, None] == numbers
        found = (_SCALE * student @ student.T).masked_fill(is_itself, -1e4).log_softmax(1)
        wanted = (_SCALE * teacher @ teacher.T).masked_fill(is_itself, -1e4).log_softmax(1)
        divergence = F.kl_div(found, wanted, reduction="batchmean", log_target=True)
        contrast = F.cross_entropy(_SCALE * to_teacher, numbers)
        return 1 - to_teacher.diagonal().mean() + _RANKING_WEIGHT * (divergence + contrast)


class NearNeighbours(Sampler[int]):
    """Small groups of texts whose `vectors` lie close together. The groups follow from the seed and the epoch."""

    def __init__(self, vectors: np.ndarray, seed: int) -> None:
        self.vectors = vectors
        self.seed = seed
        self.epoch = 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return len(self.vectors)

    def __iter__(self) -> Iterator[int]:
        random = np.random.default_rng([self.seed, self.epoch])
        groups = list(self._halve(np.arange(len(self)), random))
        for group in random.permutation(len(groups)):
            yield from groups[group].tolist()

    def _halve(self, rows: np.ndarray, random: np.random.Generator) -> Iterator[np.ndarray]:
        """Halve the rows until they make small groups, each time across the line through two of their vectors."""
        if len(rows) <= _GROUP_SIZE:
            yield rows
            return
        first, second = self.vectors[random.choice(rows, 2, replace=False)]
        along_line = np.einsum("ij,j", self.vectors[rows], first - second, dtype=np.float32)
        for half in np.array_split(rows[along_line.argsort()], 2):
            yield from self._halve(half, random)
