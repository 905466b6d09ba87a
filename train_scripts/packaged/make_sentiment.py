"""Make the sentiment model that ships inside the package.

    python train_scripts/packaged/make_sentiment.py --data DATA

DATA has `sst/` and `sentiment/`. It is `train custom` from a copy of the base, to which two fine-tuned teachers add
what they think of every word. Last, all the words for one kind of group of people get the same vector.
"""

from __future__ import annotations

import argparse
import shutil
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from random import Random
from typing import Any

import datasets
import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from packing import pack
from written_rows import GROUPS, Writer

import hf_quasitree
from hf_quasitree import QuasiTreeModel, QuasiTreeTokenizer
from hf_quasitree.data.labels.sst import LABELS
from hf_quasitree.distillation.teachers import ClassifierTeacher
from hf_quasitree.layers.basic import VECTOR_DEVIATION
from hf_quasitree.layers.words import Words
from hf_quasitree.packaged import packaged_checkpoint
from hf_quasitree.text.special_tokens import SPECIAL_TOKENS
from hf_quasitree.text.vocabulary import CONTINUES
from hf_quasitree.text.words import unescape

Rows = list[tuple[str, int]]

TEACHERS = (
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    "nlptown/bert-base-multilingual-uncased-sentiment",
)
WIDTH, OPINION_WIDTH = 256, 8
TURNS, PEOPLE = 30_000, 10_000
"""How many rows are written from each file of templates."""
KINDS = [
    [word.lower() for name in names.split() for word in GROUPS[name] if " " not in word]
    for names in ("religion sexuality race nationality", "members", "faith", "country")
]
"""Words that can take each other's place in a sentence."""
FLAGS: dict[str, Any] = {
    "num_train_epochs": 3,
    "per_device_train_batch_size": 128,
    "learning_rate": 4e-3,
    "embedding_learning_rate": 1.5e-3,
    "average_decay": 0.995,
    "config_overrides": {"unknown_word_rate": 0.03, "embedding_dropout": 0.3},
    "class_weights": False,
    "metric_for_best_model": "binary_accuracy",
    "load_best_model_at_end": False,
    "linear_path": False,
    "skip_baselines": True,
    "overwrite_output_dir": True,
}
CARD = Path(__file__).with_name("sentiment_card.md")


def sst_rows(file: Path, *, phrases: bool) -> Iterator[tuple[str, int]]:
    for tree in hf_quasitree.read_trees(file):
        words, nodes = list(map(unescape, tree.words)), list(zip(tree.spans(), tree.labels, strict=True))
        for (start, end), label in nodes if phrases else nodes[-1:]:
            yield " ".join(words[start:end]), int(str(label))


def table_rows(file: Path, classes: dict[Any, int]) -> Rows:
    table = pd.read_csv(file, keep_default_na=False)
    return list(zip(table["text"], table["label"].map(classes), strict=True))


def gather(data: Path) -> tuple[Rows, Rows]:
    """The training rows, with the scarcer kinds repeated, and the dev rows."""
    random, stars = Random(0), {star: star - 1 for star in range(1, 6)}
    labelled = dict(sst_rows(data / "sst" / "train.txt", phrases=True))
    phrases = list(labelled.items())
    # Most phrases are neutral, and the long ones differ little from the sentences that hold them.
    phrases = [(text, label) for text, label in phrases if random.random() < (0.5 if label == 2 else 1)]
    phrases = [(text, label) for text, label in phrases if random.random() < 12 / len(text.split())]
    sentences = list(sst_rows(data / "sst" / "train.txt", phrases=False))
    restaurants = table_rows(data / "sentiment" / "cebab" / "train.csv.gz", stars)
    comments = table_rows(
        data / "sentiment" / "goemotions" / "train.csv.gz", {"negative": 1, "neutral": 2, "positive": 3}
    )
    writer = Writer(random, labelled)
    train = list(writer.with_other_groups([*phrases, *3 * sentences, *2 * restaurants, *comments]))
    train += [*writer.everyday(), *writer.turns(TURNS), *writer.people(PEOPLE, [*sentences, *restaurants, *comments])]
    dev = table_rows(data / "sentiment" / "cebab" / "dev.csv.gz", stars)[::3]
    return train, [*sst_rows(data / "sst" / "dev.txt", phrases=False), *dev]


def opinions(tokenizer: QuasiTreeTokenizer, bf16: bool) -> torch.Tensor:
    """`[tokens, OPINION_WIDTH]`: the teachers' logits for each whole word, so that words beyond the data count too."""
    words = {token: number for token, number in sorted(tokenizer.get_vocab().items()) if token.isalpha()}
    logits = [ClassifierTeacher(name, bf16=bf16).answers(list(words)).astype(np.float32) for name in TEACHERS]
    found = torch.from_numpy(np.hstack([*logits, logits[1] @ np.arange(-2, 3, dtype=np.float32)[:, None]]))
    table = torch.zeros(len(tokenizer), OPINION_WIDTH)
    table[list(words.values())] = VECTOR_DEVIATION * (found - found.mean(0)) / found.std(0)
    return table


@torch.no_grad()
def starting_base(base: Path, folder: Path, bf16: bool) -> None:
    """The base with a token for every word of `GROUPS`, and with all that it knows of a token in that token's row.

    The row has the principal components of the token's vector, and the teachers' opinions. No n-grams are left, since
    they would tell apart words that have the same row.
    """
    old, old_tokenizer = QuasiTreeModel.from_pretrained(base), QuasiTreeTokenizer.from_pretrained(base)
    known = old_tokenizer.get_vocab()
    tokens = list(dict.fromkeys([*sorted(known, key=known.__getitem__), *chain.from_iterable(KINDS)]))
    spelled = {name: torch.tensor(field).long() for name, field in old_tokenizer._vocabulary.look_up(tokens).items()}
    vectors = old.inputs.words(Words(spelled["input_ids"], spelled["piece_ids"], spelled["character_ids"]))
    are_pieces = [known[token] for token in known if token.startswith((CONTINUES, *SPECIAL_TOKENS))]
    vectors[are_pieces] = F.pad(old.get_input_embeddings().weight[are_pieces], (0, old.config.ngram_size))

    numbers = {token: number for number, token in enumerate(tokens)}
    tokenizer = QuasiTreeTokenizer(numbers, tree="dependency", parser="chain", open_words=True)
    axes = torch.linalg.eigh(vectors.T @ vectors).eigenvectors[:, OPINION_WIDTH - WIDTH :]
    weights, table = old.state_dict(), torch.cat([vectors @ axes, opinions(tokenizer, bf16)], dim=1)
    level_groups(table, numbers)
    weights.update({"inputs.words.table.weight": table, "inputs.words.ngrams.weight": torch.zeros(1, 1)})
    for name in ("inputs.projection.direct.weight", "inputs.projection.hidden.weight", "pooling.embed.weight"):
        for_words, rest = weights[name].tensor_split([vectors.shape[1]], dim=1)
        for_opinions = for_words.std() * torch.randn(len(rest), OPINION_WIDTH)
        weights[name] = torch.cat([for_words @ axes, for_opinions, torch.zeros(len(rest), 1), rest], dim=1)
    sizes = {"vocab_size": len(tokens), "embedding_size": WIDTH, "ngram_size": 1, "ngram_buckets": 1}
    old.config.update({**sizes, "vocabulary_id": tokenizer._vocabulary_id})
    new = QuasiTreeModel(old.config)
    new.load_state_dict(weights)
    new.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


@torch.no_grad()
def level_groups(table: torch.Tensor, numbers: dict[str, int]) -> None:
    """Gives the words of each of `KINDS` the mean of their rows."""
    for words in KINDS:
        rows = [numbers[word] for word in words]
        table[rows] = table[rows].mean(0)


def as_dataset(rows: Rows) -> datasets.Dataset:
    features = datasets.Features(text=datasets.Value("string"), label=datasets.ClassLabel(names=list(LABELS["fine"])))
    return datasets.Dataset.from_dict(dict(zip(features, zip(*rows, strict=True), strict=True)), features)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--work", type=Path, default=Path("runs/sentiment"), help="A finished model there is reused.")
    parser.add_argument("--bf16", action="store_true", help="For the teachers.")
    arguments = parser.parse_args()
    base, trained = arguments.work / "base", arguments.work / "trained"
    if not (trained / "all_results.json").exists():
        torch.manual_seed(0)
        shutil.rmtree(base, ignore_errors=True)
        starting_base(packaged_checkpoint("base"), base, arguments.bf16)
        train, dev = map(as_dataset, gather(arguments.data))
        hf_quasitree.train(
            train, validation=dev, model_name_or_path=base, output_dir=trained, keep_rare_words=True, **FLAGS
        )
    model = hf_quasitree.QuasiTreeForSequenceClassification.from_pretrained(trained)
    level_groups(model.get_input_embeddings().weight, QuasiTreeTokenizer.from_pretrained(trained).get_vocab())
    model.config.phrase_labels = True
    model.save_pretrained(trained)
    pack(trained, "sentiment", CARD.read_text(encoding="utf-8"))


if __name__ == "__main__":
    main()
