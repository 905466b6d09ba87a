"""`QuasiTreeFilter`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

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
        given: Any = keep_labels or remove_labels or []
        is_one = isinstance(given, str) or (len(given) == 2 and isinstance(given[1], int | float))
        self.minimums = dict((one, None) if isinstance(one, str) else one for one in ([given] if is_one else given))
        self.checkpoint, self.keeps, self.save_labels_in_metadata = (
            checkpoint,
            bool(keep_labels),
            save_labels_in_metadata,
        )

    def filter(self, doc: Any) -> bool | tuple[bool, str]:
        return self.filter_batch([doc])[0]

    def filter_batch(self, batch: list[Any]) -> list[bool | tuple[bool, str]]:
        model = _load_once(self.checkpoint)
        model.task.check_filter(list(self.minimums), None)
        answers = Question(model, all_scores=True).ask([(document.text,) for document in batch])
        verdicts: list[bool | tuple[bool, str]] = []
        for document, answer in zip(batch, answers, strict=True):
            if isinstance(answer, str):
                verdicts.append((False, "unreadable"))
                continue
            scores, given = answer["all_scores"], model.task.given(answer)
            document.metadata.update(scores if self.save_labels_in_metadata else {})
            matches = (
                name in given if least is None else scores[name] >= least for name, least in self.minimums.items()
            )
            verdicts.append(any(matches) == self.keeps)
        return verdicts
