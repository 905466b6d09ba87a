"""Whether a model must read the tags of HTML, because the labels lie in those, as phishing may in a link's address."""

from __future__ import annotations

import numpy as np

from ..data.raw_corpus import RawCorpus
from ..data.splitting import deal_folds
from ..evaluation.baselines import Baseline
from ..evaluation.labelled_texts import LabelledTexts
from ..text.markup import without_markup

_SAMPLED_ROWS = 500
_READ_CHARACTERS = 3000
_LEAST_SHARE = 0.05
_CLEAR_GAIN = 0.1


def labels_lie_in_markup(corpus: RawCorpus) -> bool:
    """Whether many texts are HTML, and TF-IDF tells their labels clearly better with the tags than without."""
    if corpus.pairs or corpus.heads.spans:
        return False
    rows = np.sort(np.random.default_rng(0).permutation(corpus.splits["train"])[:_SAMPLED_ROWS])
    whole = list(corpus.store.all_texts(rows))
    visible = list(map(without_markup, whole))
    if sum(map(str.__ne__, whole, visible)) < _LEAST_SHARE * len(rows):
        return False
    task = corpus.heads.task
    labels = corpus.labels(rows).text
    folds = deal_folds(corpus.store.identities[rows], task.strata(labels))
    if not folds:
        return False

    def figure(texts: list[str]) -> float:
        baseline = Baseline(task, LabelledTexts([[text[:_READ_CHARACTERS]] for text in texts], labels))
        unseen = np.concatenate([fold.unseen for fold in folds])
        figures = baseline.evaluator.measure(baseline.cross_validate(folds, None), labels[unseen])
        return figures[baseline.evaluator.deciding_metric(labels)]

    return figure(whole) > figure(visible) + _CLEAR_GAIN
