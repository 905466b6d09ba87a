"""Make the base that ships inside the package, from the teachers and the text alone.

    OMP_NUM_THREADS=1 python train_scripts/packaged/make_base.py --data DATA

DATA has `sentiment/`, `unlabelled/` and `world/`, the last two with their credits in `SOURCES.tsv`. The teachers'
answers and each finished stage are kept, so a run that was stopped goes on from there.
"""

from __future__ import annotations

import argparse
import csv
import json
from collections.abc import Iterator
from pathlib import Path

import base_texts
import numpy as np
import torch
from base_targets import MULTILINGUAL, Blend
from english_base import EnglishLoss, english_pieces, learn_english, turn_table
from mail_base import Thesaurus, learn_mail
from packing import pack
from quick_teachers import QuickEncoder
from quick_training import Encoder
from world_base import WorldLoss, learn_world, lessons_and_targets
from world_mail import WorldMailLoss, learn_world_mail
from world_pieces import add_rows, world_tokenizer
from world_text import World, parallel_text

from hf_quasitree import QuasiTreeModel, QuasiTreeTokenizer
from hf_quasitree.distillation.bases import WORD_RULES, chain_tokenizer, static_base
from hf_quasitree.distillation.pieces import count_uses, count_words, in_order

ENGLISH_STEPS = 5000
MAIL_STEPS = 4200
WORLD_STEPS = 10_000
WORLD_MAIL_STEPS = 1000
HELD_OUT = 2000
CARD = Path(__file__).with_name("base_card.md")


class EnglishText:
    """The texts and the teachers' vectors for them, in a random order. Those that were rated come twice."""

    def __init__(self, data: Path) -> None:
        sources = base_texts.english(data)
        self.blend = Blend(base_texts.to_rate(sources), sources)
        self.words = count_words(self.blend.texts, keep_rare_words=True)
        held_out, rows = np.split(np.random.default_rng(0).permutation(len(self.blend.texts)), [HELD_OUT])
        rows = np.concatenate([rows, np.intersect1d(rows, self.blend.rated_rows)])
        self.texts = [self.blend.texts[row] for row in rows]
        self.vectors = self.blend.vectors[rows]
        self.held_out = held_out

    def cosine(self, encoder: Encoder) -> float:
        """With the teachers, on the held-out texts."""
        found = encoder.model.embed(encoder.in_bulk([self.blend.texts[row] for row in self.held_out]).float())
        return float(torch.cosine_similarity(found, torch.from_numpy(self.blend.vectors[self.held_out])).mean())


def english_stage(text: EnglishText, folder: Path) -> None:
    tokenizer = chain_tokenizer(english_pieces(text.blend.encoders[0], text.words), "en", WORD_RULES)
    model = static_base(tokenizer, text.blend.of_pieces(in_order(tokenizer._vocabulary)), text.words)
    turn_table(model)
    encoder = Encoder(model, tokenizer)
    learn_english(encoder, text.texts, text.vectors, ENGLISH_STEPS)
    save(encoder, tokenizer, text, folder)


def mail_stage(text: EnglishText, english_folder: Path, folder: Path) -> None:
    tokenizer = QuasiTreeTokenizer.from_pretrained(english_folder)
    encoder = Encoder(QuasiTreeModel.from_pretrained(english_folder), tokenizer)
    learn_mail(encoder, tokenizer, EnglishLoss(encoder, text.texts, text.vectors, seed=2), MAIL_STEPS)
    save(encoder, tokenizer, text, folder)


def world_stage(text: EnglishText, data: Path, mail_folder: Path, folder: Path) -> None:
    model = QuasiTreeModel.from_pretrained(mail_folder)
    english = QuasiTreeTokenizer.from_pretrained(mail_folder)
    teacher = QuickEncoder(MULTILINGUAL)
    world = World.read(data, teacher)
    lessons = lessons_and_targets(Encoder(model, english), world, teacher)
    tokenizer = world_tokenizer(english, text.words, world, teacher)
    add_rows(model, english, tokenizer, text.words, world, teacher)
    encoder = Encoder(model, tokenizer)
    english_loss = EnglishLoss(encoder, text.texts, text.vectors, seed=1)
    uses = count_uses(tokenizer._vocabulary, text.words)
    learn_world(encoder, WorldLoss(encoder, *lessons), english_loss, uses, WORLD_STEPS)
    save(encoder, tokenizer, text, folder)


def world_mail_stage(text: EnglishText, data: Path, mail_folder: Path, world_folder: Path, folder: Path) -> None:
    english = QuasiTreeTokenizer.from_pretrained(mail_folder)
    tokenizer = QuasiTreeTokenizer.from_pretrained(world_folder)
    encoder = Encoder(QuasiTreeModel.from_pretrained(world_folder), tokenizer)
    thesaurus = Thesaurus(encoder.model.get_input_embeddings().weight[: len(english)], english)
    texts = {language: [translation for _, translation in own] for language, own in parallel_text(data).items()}
    learn_world_mail(encoder, WorldMailLoss(encoder, texts | {"en": text.texts}, thesaurus), WORLD_MAIL_STEPS)
    save(encoder, tokenizer, text, folder)


def save(encoder: Encoder, tokenizer: QuasiTreeTokenizer, text: EnglishText, folder: Path) -> None:
    encoder.model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    results = {"eval_cosine": text.cosine(encoder), "texts": len(text.blend.texts), "held_out": HELD_OUT}
    print(results, flush=True)
    (folder / "all_results.json").write_text(
        json.dumps(results, indent=2) + "\n", encoding="utf-8"
    )  # It marks the end.


def credits(data: Path) -> Iterator[str]:
    """The rows of the card's table of sources."""
    lines = []
    for folder in ("unlabelled", "world"):
        with (data / folder / "SOURCES.tsv").open(encoding="utf-8", newline="") as file:
            for row in csv.DictReader(file, delimiter="\t"):
                lines.append(f"| {row['name']} | {row['repo']} | {row['credit']} | {row['licence']} |\n")
    yield from dict.fromkeys(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--work", type=Path, default=Path("runs/base"), help="Finished stages there are reused.")
    arguments = parser.parse_args()
    english, mail, world, last = (arguments.work / name for name in ("english", "mail", "world", "world-mail"))
    torch.manual_seed(0)
    text = EnglishText(arguments.data)
    if not (english / "all_results.json").exists():
        english_stage(text, english)
    if not (mail / "all_results.json").exists():
        mail_stage(text, english, mail)
    if not (world / "all_results.json").exists():
        world_stage(text, arguments.data, mail, world)
    if not (last / "all_results.json").exists():
        world_mail_stage(text, arguments.data, mail, world, last)
    card = CARD.read_text(encoding="utf-8") + "".join(credits(arguments.data))
    pack(QuasiTreeModel.from_pretrained(last), last, "base", card)


if __name__ == "__main__":
    main()
