"""Two models on the same rows: which answers differ, and whether one model is better by more than luck."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..tasks.heads import Heads, Labels, Outputs
from .evaluators import evaluator_for
from .head_reviews import HeadReview, luck, verdict
from .labelled_texts import LabelledTexts
from .review import review
from .shared_labels import SharedLabels
from .spans import as_spans

BROKEN = "broken"
FIXED = "fixed"
CHANGED = "changed"


class Change(NamedTuple):
    """A row that the two models answer differently."""

    place: str
    texts: Sequence[str]
    label: list[str] | None
    """None if the rows have no labels."""
    old: list[str]
    new: list[str]
    outcome: str
    """`FIXED` or `BROKEN` if just one model has the whole row right, and else `CHANGED`."""
    classes: list[str]
    """Those that it is listed under."""


class Difference(NamedTuple):
    """Between the two models, in the metric that decides for one of their heads."""

    metric: str
    new: float
    old: float
    margin: float
    """The lead that luck alone passes one time in twenty."""

    @property
    def lead(self) -> float:
        return self.new - self.old

    @property
    def verdict(self) -> str:
        return verdict(self.lead, self.margin)

    def results(self) -> dict[str, Any]:
        return self._asdict() | {"lead": self.lead, "verdict": self.verdict}


@dataclass(frozen=True)
class Comparison:
    rows: int
    changes: list[Change]
    differences: list[Difference]
    """For each head, and a tagger's spans first. There are none if the rows have no labels."""
    only_new: list[str]
    only_old: list[str]
    """The labels that the other model lacks."""

    def count(self, outcome: str) -> int:
        return sum(change.outcome == outcome for change in self.changes)

    def count_in_shared_classes(self, outcome: str) -> int:
        unshared = {*self.only_new, *self.only_old}
        return sum(change.outcome == outcome and unshared.isdisjoint(change.classes) for change in self.changes)

    def by_class(self, outcome: str) -> dict[str, list[Change]]:
        """The class with the most comes first."""
        found = defaultdict(list)
        for change in self.changes:
            for name in change.classes if change.outcome == outcome else ():
                found[name].append(change)
        return dict(sorted(found.items(), key=lambda item: (-len(item[1]), item[0])))

    def counts_by_class(self) -> dict[str, dict[str, int]]:
        """The class that lost the most comes first. "changed" includes the other two."""
        counts = Counter((name, change.outcome) for change in self.changes for name in change.classes)
        changed = Counter(name for change in self.changes for name in change.classes)
        names = sorted(changed, key=lambda name: (counts[name, FIXED] - counts[name, BROKEN], -changed[name], name))
        outcomes = (FIXED, BROKEN) if self.differences else ()
        return {name: {each: counts[name, each] for each in outcomes} | {CHANGED: changed[name]} for name in names}

    def results(self) -> dict[str, Any]:
        """For `--json`. The figures of a tagger's intents stand under "intent"."""
        results: dict[str, Any] = {"rows": self.rows, CHANGED: len(self.changes), FIXED: None, BROKEN: None}
        if self.differences:
            results |= {FIXED: self.count(FIXED), BROKEN: self.count(BROKEN), **self.differences[0].results()}
        if len(self.differences) > 1:
            results["intent"] = self.differences[1].results()
        results |= {"only_new": self.only_new, "only_old": self.only_old, "by_class": self.counts_by_class()}
        return results | {"changes": [change._asdict() for change in self.changes]}


class _Part(NamedTuple):
    """One thing that an answer says: a class, a score or a span."""

    start: int
    label: str
    shown: str


def compare(shared: SharedLabels, rows: LabelledTexts, new: Outputs, old: Outputs) -> Comparison:
    """Both models' outputs are in the shared labels. Rows that have no labels have an empty array for them."""
    heads = shared.compared
    is_labelled = bool(len(rows.labels))
    true = Labels(rows.labels, rows.spans) if is_labelled else None
    changes = list(_changes(heads, rows, true, _decided(heads, new), _decided(heads, old)))
    differences = _differences(heads, rows, new, old) if is_labelled else []
    return Comparison(len(rows.texts), changes, differences, shared.only_new, shared.only_old)


def _decided(heads: Heads, outputs: Outputs) -> Labels:
    of_text = heads.text.decide(heads.text.probabilities(outputs.logits)) if heads.text else np.zeros(0)
    return Labels(of_text, as_spans(outputs.entities) if heads.spans else ())


def _changes(heads: Heads, rows: LabelledTexts, true: Labels | None, new: Labels, old: Labels) -> Iterator[Change]:
    outcomes = np.full(len(rows.texts), CHANGED)
    if true:
        is_right = _agree(heads, new, true)
        was_right = _agree(heads, old, true)
        outcomes[is_right & ~was_right] = FIXED
        outcomes[was_right & ~is_right] = BROKEN
    for row in np.flatnonzero(~_agree(heads, new, old)).tolist():
        texts = rows.texts[row]
        in_new, in_old, in_true = (_parts(heads, each, row, texts[0]) if each else set() for each in (new, old, true))
        differing = in_new ^ in_old
        concerned = differing & in_true or differing & in_old or differing
        classes = sorted({part.label for part in concerned})
        label = _shown(in_true) if true else None
        yield Change(rows.place(row), texts, label, _shown(in_old), _shown(in_new), str(outcomes[row]), classes)


def _agree(heads: Heads, given: Labels, wanted: Labels) -> np.ndarray:
    """For each row. A tagger's row that has no intent agrees with any."""
    by_head = []
    if heads.text:
        by_head.append(evaluator_for(heads.text).agree(given.text, wanted.text) | ~heads.text.is_known(wanted.text))
    if heads.spans:
        by_head.append(np.array([set(one) == set(other) for one, other in zip(given.spans, wanted.spans, strict=True)]))
    return np.logical_and.reduce(by_head)


def _parts(heads: Heads, labels: Labels, row: int, text: str) -> set[_Part]:
    parts = set()
    if heads.text and heads.text.is_known(labels.text[row : row + 1]).all():
        names = heads.text.names(labels.text[row])
        parts |= {_Part(-1, name if heads.class_names else heads.labels[0], name) for name in names}
    if heads.spans:
        parts |= {_Part(start, label, f"{label}: {text[start:end]}") for start, end, label in labels.spans[row]}
    return parts


def _shown(parts: set[_Part]) -> list[str]:
    return [part.shown for part in sorted(parts)]


def _differences(heads: Heads, rows: LabelledTexts, new: Outputs, old: Outputs) -> list[Difference]:
    twice = rows.take(np.tile(np.arange(len(rows.texts)), 2))
    outputs = Outputs.join([new, old]) if heads.text else Outputs(np.zeros(0), [*new.entities, *old.entities])
    both = review(heads, twice, outputs, split="", trained_on=rows.labels, rivals=None)
    return list(map(_difference, both.heads))


def _difference(both: HeadReview) -> Difference:
    """From a review that has every row twice: first with the new model's answer, and then with the old one's."""

    def figure(rows: np.ndarray) -> float:
        return both.measure_sample("model", rows)[both.metric]

    new, old = np.arange(len(both.rows.labels)).reshape(2, -1)
    return Difference(both.metric, figure(new), figure(old), luck(figure, new, old))
