"""Make the sentiment model that ships inside the package.

    OMP_NUM_THREADS=1 python train_scripts/packaged/make_sentiment.py --data DATA

DATA is as for `make_base.py`, and has `sst/` too. The model first learns from labelled English rows. Then it learns
to give a translation the answer of its original. Last, other languages' words of praise and blame become pieces.
"""

from __future__ import annotations

import argparse
import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import Any

import base_texts
import numpy as np
import torch
import torch.nn.functional as F
from english_base import as_mail
from packing import pack
from quick_training import Encoder, train
from sentiment.opinion_words import add_opinion_words
from sentiment.rows import dev_rows, training_rows
from sentiment.start import KINDS, carry_over, level_groups, starting_model
from sentiment.translations import learn_translations
from sentiment.written_rows import Row
from torch import Tensor
from world_base import batches
from world_text import parallel_text

from hf_quasitree import QuasiTreeForSequenceClassification, QuasiTreeTokenizer
from hf_quasitree.augmentation.mail import MailWriter
from hf_quasitree.augmentation.noise import with_typos
from hf_quasitree.distillation.pieces import count_uses, count_words
from hf_quasitree.loop.optimizers import LadderOptimizer

EPOCHS = 3
TRANSLATION_STEPS = 5000
CARD = Path(__file__).with_name("sentiment_card.md")
_ENGLISH_BATCH = 160
_MAIL_SHARE = 0.25
_USES_TO_BE_ENGLISH = 5


def learn_english(model: QuasiTreeForSequenceClassification, encoder: Encoder, rows: Sequence[Row]) -> None:
    """It ends with a moving average of the weights. The base's optimisers would learn these rows by heart."""
    texts = [text for text, _ in rows]
    labels = torch.tensor([label for _, label in rows])
    random = Random(0)
    mail = MailWriter("en", texts)
    order = batches(len(rows), _ENGLISH_BATCH)

    def noisy(text: str) -> str:
        return as_mail(text, mail, random) if random.random() < _MAIL_SHARE else with_typos(text, random)

    def loss_of(step: int) -> Tensor:
        numbers = next(order)
        return model.head(encoder([noisy(texts[row]) for row in numbers]), labels[numbers])[1]

    table = model.get_input_embeddings()
    table.sparse = True
    network = [weight for name, weight in model.named_parameters() if ".words." not in name]
    groups: list[dict[str, Any]] = [
        {"params": [weight for weight in network if weight.ndim > 1], "weight_decay": 0.1},
        {"params": [weight for weight in network if weight.ndim <= 1]},
        {"params": [table.weight], "by_rows": True, "lr": 1.5e-3},
    ]
    optimizer = LadderOptimizer(groups, [("adam", 4e-3)], average_decay=0.995)
    train(model, [optimizer], loss_of, EPOCHS * len(rows) // _ENGLISH_BATCH)
    optimizer.eval()


def calibrate(
    model: QuasiTreeForSequenceClassification, encoder: Encoder, dev: dict[str, list[Row]]
) -> dict[str, float]:
    """Scales the logits to suit the dev rows, and returns the accuracy on each kind of those."""
    with torch.no_grad():
        logits = {
            name: model.head(encoder.in_bulk([text for text, _ in rows]).float())[0] for name, rows in dev.items()
        }
    labels = {name: torch.tensor([label for _, label in rows]) for name, rows in dev.items()}
    all_logits = torch.cat(list(logits.values()))
    all_labels = torch.cat(list(labels.values()))
    model.head.calibrate(
        min(
            np.arange(0.3, 1.5, 0.01).tolist(), key=lambda scale: F.cross_entropy(scale * all_logits, all_labels).item()
        )
    )
    return {f"eval_accuracy_on_{name}": (logits[name].argmax(1) == labels[name]).float().mean().item() for name in dev}


def english_rows(tokenizer: QuasiTreeTokenizer, texts: Sequence[str]) -> Tensor:
    """Whether each piece is English: one that the rows use, a word of the base's English ones, or a group's name."""
    uses: Counter[int] = count_uses(tokenizer._vocabulary, count_words(texts, keep_rare_words=True))
    is_english = torch.zeros(len(tokenizer), dtype=torch.bool)
    is_english[[number for number, count in uses.items() if count >= _USES_TO_BE_ENGLISH]] = True
    is_english[
        [number for word, number in tokenizer._vocabulary.main_ids.items() if word.isalpha() and len(word) > 4]
    ] = True
    is_english[tokenizer.convert_tokens_to_ids([word for kind in KINDS for word in kind])] = True
    return is_english


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--work", type=Path, default=Path("runs/sentiment"), help="Where the full model is saved.")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    model, tokenizer = starting_model(base_texts.english(arguments.data)["words"][: base_texts.WORDS_TO_RATE])
    encoder = Encoder(model.model, tokenizer)
    table = model.get_input_embeddings().weight
    before = table.detach().clone()

    rows = training_rows(arguments.data)
    learn_english(model, encoder, rows)
    level_groups(table, tokenizer)
    texts = [text for text, _ in rows]
    is_english = english_rows(tokenizer, texts)
    carry_over(table, before, is_english.nonzero()[:, 0], (~is_english).nonzero()[3:, 0])
    learn_translations(model, encoder, parallel_text(arguments.data), texts, is_english, TRANSLATION_STEPS)
    level_groups(table, tokenizer)
    tokenizer = add_opinion_words(model, tokenizer, arguments.data)

    results = calibrate(model, Encoder(model.model, tokenizer), dev_rows(arguments.data))
    model.config.doubts_unreadable = True
    model.save_pretrained(arguments.work)
    tokenizer.save_pretrained(arguments.work)
    (arguments.work / "all_results.json").write_text(json.dumps(results, indent=2) + "\n", encoding="utf-8")
    pack(model, arguments.work, "sentiment", CARD.read_text(encoding="utf-8"))


if __name__ == "__main__":
    main()
