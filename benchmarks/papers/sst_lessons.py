"""Lessons for SST: a five-class teacher, which the Hub lacks, and sentences of other film reviews for it to label."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from transformers import AutoModelForSequenceClassification, AutoTokenizer, set_seed

from hf_quasitree.data.prepared_corpus import PreparedCorpus

from .teachers import fine_tune, make_once

START = "FacebookAI/roberta-base"
SENTENCES = 32_768
_QUOTED_WORDS = 8
_FIXED_LAYERS = 4
"""Of twelve. No gradient has to reach them, which shortens the fine-tuning on a CPU."""


def lesson_flags(data: Path, prepared_folder: Path, teachers: Path, bf16: bool) -> list[str]:
    prepared = PreparedCorpus.load(prepared_folder)
    train, dev, test = (
        [text for (text,) in prepared.splits[name]["texts"]] for name in ("train", "validation", "test")
    )

    def write_sentences(path: Path) -> None:
        sentences = most_like(train, unseen(_read_reviews(data / "movie_reviews"), [*dev, *test]), SENTENCES)
        path.write_text("".join(f"{sentence}\n" for sentence in sentences), encoding="utf-8")

    unlabelled = make_once(teachers / "review-sentences.txt", write_sentences)
    teacher = make_once(teachers / "roberta-base-sst5", lambda folder: _fine_tune(train, prepared, folder, bf16))
    return [f"--teacher={teacher}", f"--unlabelled={unlabelled}"]


def unseen(texts: Iterable[str], held_out: Iterable[str]) -> list[str]:
    """The texts that neither equal a held-out one nor share eight words in a row with it, however they are spelled."""
    quotes = {run for text in held_out for run in _runs_of_words(text)}
    return [text for text in texts if quotes.isdisjoint(_runs_of_words(text))]


def most_like(train: Sequence[str], texts: Sequence[str], count: int) -> list[str]:
    """Those that a linear model most readily takes for training texts. Much of a whole review only retells the plot."""
    features = TfidfVectorizer(min_df=5, sublinear_tf=True).fit_transform([*train, *texts])
    is_training = np.arange(features.shape[0]) < len(train)
    likeness = LogisticRegression().fit(features, is_training).decision_function(features[len(train) :])
    return [texts[index] for index in sorted(np.argsort(-likeness, kind="stable")[:count])]


def _runs_of_words(text: str) -> set[tuple[str, ...]]:
    words = re.findall(r"[^\W_]+", re.sub(r" (?=n't)|-[lr]rb-", "", text.lower()))
    return {tuple(words[start : start + _QUOTED_WORDS]) for start in range(max(1, len(words) - _QUOTED_WORDS + 1))}


def _read_reviews(folder: Path) -> list[str]:
    """Their sentences of three words or more, once each. Whether a review is in `pos` or `neg` is not used."""
    if not (files := sorted(folder.glob("*/*.txt"))):
        raise FileNotFoundError(f"{folder} holds no reviews. docs/results.md says where to get them.")
    lines = (line.strip() for file in files for line in file.read_text(encoding="utf-8").splitlines())
    return [line for line in dict.fromkeys(lines) if len(re.findall(r"[a-z]+", line)) >= 3]


def _fine_tune(train: Sequence[str], prepared: PreparedCorpus, folder: Path, bf16: bool) -> None:
    """One pass over the sentences as they are and in lower case, which the reviews are in."""
    set_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(START)
    model = AutoModelForSequenceClassification.from_pretrained(START, id2label=dict(enumerate(prepared.heads.labels)))
    for lower_part in (model.base_model.embeddings, *model.base_model.encoder.layer[:_FIXED_LAYERS]):
        lower_part.requires_grad_(False)
    rows = [
        {**tokenizer(spelling), "labels": int(label)}
        for text, label in zip(train, prepared.labels("train").text, strict=True)
        for spelling in (text, text.lower())
    ]
    fine_tune(model, tokenizer, rows, folder, bf16=bf16, learning_rate=4e-5, num_train_epochs=1)
    for part in (model, tokenizer):
        part.save_pretrained(folder)
