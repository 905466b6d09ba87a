"""One set of labels for two models whose own differ, so that both can be scored on the same rows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..data.labels.cells import label_key
from ..tasks.heads import Heads, Outputs
from ..tasks.spans import Spans

_NEVER = -1e4
"""A model's logit for a label that it lacks."""


@dataclass(frozen=True)
class SharedLabels:
    new: Heads
    old: Heads
    renames: Mapping[str, str]
    """The new model's name for a label that it lacks, by that label's key."""

    def __post_init__(self) -> None:
        old_kinds = [head.kind for head in (self.old.spans, self.old.text) if head]
        if self.new.kind not in old_kinds:
            raise ValueError(
                f"The model's task is {self.new.kind}, and that of --against is {self.old.kind}, so their answers "
                "cannot be compared. Evaluate each on its own."
            )

    @cached_property
    def heads(self) -> Heads:
        """The new model's, with the labels that only the old one has at their end."""
        text = self.new.text
        spans = self.new.spans
        if text and text.class_names:
            text = replace(text, labels=tuple(dict.fromkeys([*text.labels, *self._old_classes])))
        if spans and self.old.spans:
            spans = Spans.of(dict.fromkeys([*spans.types, *self.old.spans.types]))
        return Heads(text, spans)

    @property
    def compared(self) -> Heads:
        """Those of `heads` that both models have. One of two taggers may have no intents."""
        return self.heads if self.old.text else Heads(None, self.heads.spans)

    @property
    def only_new(self) -> list[str]:
        return [name for name in self._new_names if name not in self._old_names]

    @property
    def only_old(self) -> list[str]:
        return [name for name in dict.fromkeys(self._old_names) if name not in self._new_names]

    def of_new(self, outputs: Outputs) -> Outputs:
        return self._widened(outputs, self.new.class_names)

    def of_old(self, outputs: Outputs) -> Outputs:
        return self._widened(outputs, self._old_classes)

    @cached_property
    def _old_classes(self) -> tuple[str, ...]:
        """By the new model's names for them, where it has any."""
        if not self.new.text:
            return ()
        spellings = {label_key(name): name for name in self.new.class_names}

        def new_name(name: str) -> str:
            renamed = name if label_key(name) in spellings else self.renames.get(label_key(name), name)
            return spellings.get(label_key(renamed), renamed)

        return tuple(map(new_name, self.old.class_names))

    @property
    def _new_names(self) -> tuple[str, ...]:
        return self.new.class_names + (self.new.spans.types if self.new.spans else ())

    @property
    def _old_names(self) -> tuple[str, ...]:
        return self._old_classes + (self.old.spans.types if self.old.spans and self.new.spans else ())

    def _widened(self, outputs: Outputs, names: tuple[str, ...]) -> Outputs:
        """With a logit for each shared label. Where several of the `names` are now one, it has their highest."""
        if not names or names == self.heads.labels:
            return outputs
        numbers = {name: number for number, name in enumerate(self.heads.labels)}
        logits = np.full((len(outputs.logits), len(numbers)), _NEVER, outputs.logits.dtype)
        for name, column in zip(names, outputs.logits.T, strict=True):
            logits[:, numbers[name]] = np.maximum(logits[:, numbers[name]], column)
        return outputs._replace(logits=logits)
