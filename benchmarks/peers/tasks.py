"""What a user might train in place of `train custom`. Each takes texts and class numbers, and returns a classifier.

Those with settings to choose hold out a tenth of the rows for that.
"""

from __future__ import annotations

import copy
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import normalize
from torch import Tensor, nn
from transformers import BertForSequenceClassification, BertTokenizer, get_linear_schedule_with_warmup

from hf_quasitree.distillation.teachers import EncoderTeacher
from hf_quasitree.evaluation.baselines import Baseline
from hf_quasitree.evaluation.labelled_texts import LabelledTexts
from hf_quasitree.planning.recipes import ENGLISH_ENCODER, MULTILINGUAL_ENCODER
from hf_quasitree.tasks.classes import Classes
from hf_quasitree.text.words import spellings

from ..runs import ROOT
from .encoders import BERT_TINY, minilm

Classify = Callable[[Sequence[str]], np.ndarray]


class Problem(NamedTuple):
    texts: list[str]
    labels: np.ndarray
    language: str
    seed: int
    folder: Path
    later_texts: list[str]
    """Those that will be asked about. They only limit which rows of model2vec's table are worth keeping."""

    @property
    def classes(self) -> int:
        return int(self.labels.max()) + 1

    def hold_out(self) -> list[np.ndarray]:
        """The numbers of the rows to train on, and of those to choose on."""
        has_rare_classes = np.bincount(self.labels).min() < 2 or len(self.texts) < 10 * self.classes
        strata = None if has_rare_classes else self.labels
        return train_test_split(np.arange(len(self.texts)), test_size=0.1, stratify=strata, random_state=0)

    def of(self, rows: np.ndarray) -> list[str]:
        return [self.texts[row] for row in rows]


def tf_idf(problem: Problem) -> Classify:
    baseline = Baseline(Classes(tuple(map(str, range(problem.classes)))), LabelledTexts(*problem[:2]))
    return lambda texts: baseline.logits(texts).argmax(1)


def train_fast_text(problem: Problem, rows: np.ndarray, shortest: int, longest: int) -> Any:
    """With word pairs, and character n-grams of these sizes."""
    import fasttext

    with tempfile.TemporaryDirectory() as folder:
        lines = (f"__label__{problem.labels[row]} {' '.join(spellings(problem.texts[row]))}\n" for row in rows)
        (file := Path(folder, "train.txt")).write_text("".join(lines), encoding="utf-8")
        sizes = {"dim": 32, "bucket": 200_000, "wordNgrams": 2, "minn": shortest, "maxn": longest}
        # With fewer threads, its wheel leaves part of the table uninitialised.
        return fasttext.train_supervised(str(file), lr=1.0, epoch=50, thread=12, seed=problem.seed, verbose=0, **sizes)


def fast_text(problem: Problem) -> Classify:
    """With character n-grams if they help."""

    def fit(rows: np.ndarray, longest: int) -> Classify:
        model = train_fast_text(problem, rows, min(2, longest), longest)

        def classify(texts: Sequence[str]) -> np.ndarray:
            found, _ = model.predict([" ".join(spellings(text)) for text in texts])
            return np.array([int(label.removeprefix("__label__")) for (label,) in found])

        return classify

    train, dev = problem.hold_out()
    best = max((0, 5), key=lambda longest: (fit(train, longest)(problem.of(dev)) == problem.labels[dev]).mean())
    return fit(np.random.default_rng(problem.seed).permutation(len(problem.texts)), best)


def static_model(language: str) -> Any:
    """model2vec's own distillation of the language's MiniLM."""
    from model2vec import StaticModel
    from model2vec.distill import distill

    name = teacher(language).name
    folder = ROOT / "runs" / "model2vec" / Path(name).name
    if not folder.exists():
        distill(name).save_pretrained(folder)
    return StaticModel.from_pretrained(folder)


def model2vec(problem: Problem) -> Classify:
    """The library's own distillation of MiniLM, and its own classifier, with their defaults."""
    from model2vec import StaticModel
    from model2vec.train import StaticModelForClassification

    static = static_model(problem.language)
    if problem.language != "en":  # Its optimiser visits all 250,000 rows at every step, though most never change.
        used = np.unique(np.concatenate([[0], *static.tokenize(problem.texts + problem.later_texts)])).astype(int)
        rows = used.searchsorted(np.arange(len(static.embedding))).clip(max=len(used) - 1)
        static = StaticModel(static.embedding[used], static.tokenizer, normalize=True, token_mapping=rows)
    model = StaticModelForClassification.from_static_model(model=static)
    pipeline = model.fit(problem.texts, list(map(str, problem.labels)), random_seed=problem.seed).to_pipeline()
    return lambda texts: pipeline.predict(list(texts), use_multiprocessing=False).astype(int)


def bert_tiny(problem: Problem) -> Classify:
    tokenizer = BertTokenizer.from_pretrained(BERT_TINY)
    model = BertForSequenceClassification.from_pretrained(BERT_TINY, num_labels=problem.classes)

    def logits(texts: Sequence[str]) -> Tensor:
        return model(
            **tokenizer(list(texts), padding=True, truncation=True, max_length=128, return_tensors="pt")
        ).logits

    rate, rows_to_see = (1e-3, 25_000) if problem.classes > 10 else (3e-4, 12_000)
    optimizer = torch.optim.AdamW(model.parameters(), rate, fused=True)
    return _fit(model, logits, [optimizer], problem, max(5, rows_to_see // len(problem.texts)), 64)


def frozen_teacher(problem: Problem) -> Classify:
    """MiniLM in int8 on ONNX Runtime, or for other languages the multilingual MiniLM, with a logistic regression."""
    embed = minilm() if problem.language == "en" else teacher(problem.language).answers
    features, (train, dev) = normalize(embed(problem.texts).astype(np.float32)), problem.hold_out()

    def fit(rows: Any, strength: float) -> LogisticRegression:
        return LogisticRegression(C=strength, max_iter=300).fit(features[rows], problem.labels[rows])

    model = fit(slice(None), max((100, 10, 1), key=lambda c: fit(train, c).score(features[dev], problem.labels[dev])))
    return lambda texts: model.predict(normalize(embed(list(texts)).astype(np.float32)))


def fine_tuned_teacher(problem: Problem) -> Classify:
    """All its layers, under a head that starts as a logistic regression. The table of pieces stays as it is."""
    encoder, (train, _) = EncoderTeacher(teacher(problem.language).name), problem.hold_out()
    encoder.model.get_input_embeddings().requires_grad_(False)
    start = LogisticRegression(C=10, max_iter=300)
    start.fit(normalize(encoder.answers(problem.of(train)).astype(np.float32)), problem.labels[train])
    head = nn.Linear(start.coef_.shape[1], problem.classes)
    with torch.no_grad():
        for weight, fitted in ((head.weight, start.coef_), (head.bias, start.intercept_)):
            weight.zero_()[-len(fitted) :] = torch.from_numpy(fitted)  # Two classes have one row between them.

    def logits(texts: Sequence[str]) -> Tensor:
        batch = encoder.tokenizer(list(texts), padding=True, truncation=True, max_length=128, return_tensors="pt")
        return head(F.normalize(encoder._answer(batch)))

    model = nn.ModuleList([encoder.model, head])
    optimizer = torch.optim.AdamW([weight for weight in model.parameters() if weight.requires_grad], 1e-4, fused=True)
    return _fit(model, logits, [optimizer], problem, min(max(9000 // len(problem.texts), 2), 5), 32)


@cache
def teacher(language: str) -> EncoderTeacher:
    return EncoderTeacher(ENGLISH_ENCODER if language == "en" else MULTILINGUAL_ENCODER)


def _fit(
    model: nn.Module,
    logits: Callable[[Sequence[str]], Tensor],
    optimizers: list[Any],
    problem: Problem,
    epochs: int,
    rows_at_once: int,
) -> Classify:
    """Keeps the epoch that is best on the held-out rows."""

    @torch.inference_mode()
    def classify(texts: Sequence[str]) -> np.ndarray:
        order = np.argsort(list(map(len, texts)))
        found = [logits([texts[row] for row in rows]).argmax(1) for rows in _runs(order, rows_at_once)]
        return torch.cat(found).numpy()[order.argsort()]

    (train, dev), random = problem.hold_out(), np.random.default_rng(problem.seed)
    best: tuple[float, Any] = -1.0, None
    steps, lengths = epochs * -(-len(train) // 32), np.array(list(map(len, problem.texts)))
    schedules = [get_linear_schedule_with_warmup(optimizer, steps // 10, steps) for optimizer in optimizers]
    for _ in range(epochs):
        model.train()
        batches = list(_runs(train[np.argsort(lengths[train] * random.uniform(0.7, 1.3, len(train)))], 32))
        for rows in (batches[number] for number in random.permutation(len(batches))):
            F.cross_entropy(logits(problem.of(rows)), torch.from_numpy(problem.labels[rows])).backward()
            for part in (*optimizers, *schedules):
                part.step()
            model.zero_grad()
        model.eval()
        if (accuracy := (classify(problem.of(dev)) == problem.labels[dev]).mean()) >= best[0]:
            best = accuracy, copy.deepcopy(model.state_dict())
    model.load_state_dict(best[1])
    return classify


def _runs(rows: np.ndarray, size: int) -> Iterator[np.ndarray]:
    return (rows[start : start + size] for start in range(0, len(rows), size))
