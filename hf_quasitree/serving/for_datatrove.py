"""`QuasiTreeFilter`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from ..tasks.task import Answer
from .loading import load
from .streams import Question

try:
    from datatrove.pipeline.filters.base_filter import BaseFilter
except ImportError as error:
    raise ImportError('QuasiTreeFilter needs datatrove: run `pip install "hf_quasitree[datatrove]"`.') from error

Labels = str | tuple[str, float] | Sequence[str | tuple[str, float]] | None
_load_once = cache(load)


class QuasiTreeFilter(BaseFilter):
    """A step for datatrove, in place of its `FastTextClassifierFilter`. Each process loads the model once.

    A document that cannot be read is dropped, with the reason `unreadable`.

    Args:
        checkpoint: A folder or a Hub repo.
        keep_labels: Keep a document that is given one of these. A `(label, minimum)` asks for that probability instead.
            A tagger's labels are its intents and the types of its spans.
        remove_labels: The same, to drop it. Give one of the two, or neither to keep all.
        save_labels_in_metadata: Whether each label's probability joins the document's metadata.
        exclusion_writer: Where the dropped documents go.
    """

    name = "QuasiTree"

    def __init__(
        self,
        checkpoint: str | Path | None,
        keep_labels: Labels = None,
        remove_labels: Labels = None,
        save_labels_in_metadata: bool = True,
        exclusion_writer: Any = None,
        batch_size: int = 256,
    ) -> None:
        super().__init__(exclusion_writer, batch_size)
        if keep_labels and remove_labels:
            raise ValueError("Give keep_labels or remove_labels, and not both.")
        self.checkpoint = checkpoint
        self.minimums = _minimums(keep_labels or remove_labels or [])
        self.keeps = bool(keep_labels)
        self.save_labels_in_metadata = save_labels_in_metadata

    def filter(self, doc: Any) -> bool | tuple[bool, str]:
        return self.filter_batch([doc])[0]

    def filter_batch(self, batch: list[Any]) -> list[bool | tuple[bool, str]]:
        model = _load_once(self.checkpoint)
        model.heads.check_filter(list(self.minimums), None)
        question = Question(model, all_scores=bool(model.labels))
        answers = question.ask([(document.text,) for document in batch])
        verdicts: list[bool | tuple[bool, str]] = []
        for document, answer in zip(batch, answers, strict=True):
            if isinstance(answer, str):
                verdicts.append((False, "unreadable"))
                continue
            if self.save_labels_in_metadata:
                document.metadata.update(answer.get("all_scores", {}))
            verdicts.append(self._matches(answer, model.heads.given(answer)) == self.keeps)
        return verdicts

    def _matches(self, answer: Answer, given: list[str]) -> bool:
        scores = [*answer.get("all_scores", {}).items()]
        scores += [(entity["label"], entity["score"]) for entity in answer.get("entities", ())]
        for name, least in self.minimums.items():
            if least is None and name in given:
                return True
            if least is not None and any(label == name and score >= least for label, score in scores):
                return True
        return False


def _minimums(labels: Any) -> dict[str, float | None]:
    """For each label, its least score, or None if the label must be the one that is given."""
    is_one_label = isinstance(labels, str) or (len(labels) == 2 and isinstance(labels[1], int | float))
    listed = [labels] if is_one_label else labels
    return dict((label, None) if isinstance(label, str) else label for label in listed)
