"""Make the sentiment model that ships inside the package.

    python train_scripts/packaged/make_sentiment.py --data DATA

DATA has `sst/` and `sentiment/`. It is `train custom` from a narrower copy of the base, to which two fine-tuned
teachers add what they think of every word.
"""

from __future__ import annotations

import argparse
import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Any

import datasets
import numpy as np
import pandas as pd
import torch
import yaml
from packing import pack

import hf_quasitree
from hf_quasitree import QuasiTreeModel, QuasiTreeTokenizer
from hf_quasitree.data.corpora.sst import LABELS
from hf_quasitree.models.encoder_layers import VECTOR_DEVIATION
from hf_quasitree.models.parser_builtin import packaged_checkpoint
from hf_quasitree.models.text_words import unescape
from hf_quasitree.training.teachers import ClassifierTeacher

Rows = list[tuple[str, int]]

TEACHERS = (
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    "nlptown/bert-base-multilingual-uncased-sentiment",
)
WIDTH, OPINION_WIDTH = 192, 8
FLAGS: dict[str, Any] = {
    "num_train_epochs": 3,
    "per_device_train_batch_size": 128,
    "learning_rate": 4e-3,
    "embedding_learning_rate": 3e-3,
    "average_decay": 0.995,
    "config_overrides": {"unknown_word_rate": 0.03, "embedding_dropout": 0.25, "hidden_dropout": 0.1},
    "class_weights": False,
    "metric_for_best_model": "binary_accuracy",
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


def everyday_rows(random: Random) -> Iterator[tuple[str, int]]:
    """Each remark of everyday.yaml with several things, alone, after a neutral one or with a like one."""
    written = yaml.safe_load(Path(__file__).with_name("everyday.yaml").read_bytes())
    things = written["things"].split(" | ")
    remarks = [" | ".join(written[name]).split(" | ") for name in LABELS["fine"]]

    def fill(remark: str) -> str:
        return remark.replace("{it}", random.choice(things)) + random.choice((".", ".", "!", "")) * remark[-1].isalpha()

    for label, own in enumerate(remarks):
        for remark in own:
            for _ in range(5):
                yield fill(remark), label
                yield fill(remark), label
                yield f"{fill(random.choice(remarks[2]))} {fill(remark)}", label
                yield f"{fill(remark)} {fill(random.choice(own))}", label


def gather(data: Path) -> tuple[Rows, Rows]:
    """The training rows, with the scarcer kinds repeated, and the dev rows."""
    random, stars = Random(0), {star: star - 1 for star in range(1, 6)}
    phrases = list(dict(sst_rows(data / "sst" / "train.txt", phrases=True)).items())
    # Most phrases are neutral, and the long ones differ little from the sentences that hold them.
    phrases = [(text, label) for text, label in phrases if random.random() < (0.5 if label == 2 else 1)]
    phrases = [(text, label) for text, label in phrases if random.random() < 12 / len(text.split())]
    sentences = list(sst_rows(data / "sst" / "train.txt", phrases=False))
    restaurants = table_rows(data / "sentiment" / "cebab" / "train.csv.gz", stars)
    comments = table_rows(
        data / "sentiment" / "goemotions" / "train.csv.gz", {"negative": 1, "neutral": 2, "positive": 3}
    )
    train = [*phrases, *sentences, *sentences, *restaurants, *random.sample(comments, 14_000), *everyday_rows(random)]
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
def narrow_base(base: Path, folder: Path, bf16: bool) -> None:
    """The base with its pieces' principal components and the teachers' opinions in place of its table."""
    wide, tokenizer = QuasiTreeModel.from_pretrained(base), QuasiTreeTokenizer.from_pretrained(base)
    weights, table = wide.state_dict(), wide.get_input_embeddings().weight
    axes = torch.linalg.eigh(table.T @ table).eigenvectors[:, OPINION_WIDTH - WIDTH :]
    weights["inputs.words.table.weight"] = torch.cat([table @ axes, opinions(tokenizer, bf16)], dim=1)
    for name in ("inputs.context.projection.weight", "pooling.embed.weight"):
        for_pieces, rest = weights[name].tensor_split([table.shape[1]], dim=1)
        for_opinions = for_pieces.std() * torch.randn(len(rest), OPINION_WIDTH)
        weights[name] = torch.cat([for_pieces @ axes, for_opinions, rest], dim=1)
    wide.config.embedding_size = WIDTH
    narrow = QuasiTreeModel(wide.config)
    narrow.load_state_dict(weights)
    narrow.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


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
        narrow_base(packaged_checkpoint("base"), base, arguments.bf16)
        train, dev = map(as_dataset, gather(arguments.data))
        hf_quasitree.train(train, validation=dev, model_name_or_path=base, output_dir=trained, **FLAGS)
    config = json.loads((trained / "config.json").read_bytes())
    (trained / "config.json").write_text(json.dumps({**config, "phrase_labels": True}), encoding="utf-8")
    pack(trained, "sentiment", CARD.read_text(encoding="utf-8"))


if __name__ == "__main__":
    main()
