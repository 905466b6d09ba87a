"""A whole run of `hf-quasitree distill`: read the text, ask the teacher, train, and leave a base with its card."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from transformers import TrainingArguments, set_seed

from ..data.arguments import flag
from ..data.cache import cache_key
from ..data.languages import detect_language
from ..data.prepared import portable
from ..formats.text_files import TextFile
from ..hub.base_cards import make_base_card
from ..messages import no_library_bars, say
from ..models.text_words import split_sentences
from .devices import device_flags
from .distillation import SCHEDULE, TABLE_RATE, distillation_trainer, new_base, new_tokenizer
from .flags import FlagParser, fields_for, read_overrides
from .output import Output
from .pieces import count_words
from .teachers import EncoderTeacher

logger = logging.getLogger(__name__)

_FEWEST_TEXTS = 20
_MOST_HELD_OUT = 2000
_FIXED_FLAGS = ("learning_rate", "embedding_learning_rate", "per_device_train_batch_size", "seed", "weight_decay")


@dataclass
class DistillArguments:
    """The teacher, the text, and the parts of the recipe that `TrainingArguments` has no flag for."""

    teacher: str | None = flag(None, "A sentence encoder: a Hub repo or a folder.")
    text: list[str] | None = flag(None, "Files with one text a line.")
    encoding: str | None = flag(None, "Their encoding. Default: detected.")
    language: str | None = flag(None, "The language's code. Default: detected.")
    max_train_samples: int | None = flag(None, "Use a fixed random subset of this many texts.")
    pieces: int = flag(28_000, "How many of the teacher's word pieces to keep.")
    config_overrides: str = flag("", "Config fields to change, as in hidden_size=128,num_hidden_layers=3.")
    embedding_learning_rate: float = flag(TABLE_RATE, "The learning rate of the tables of pieces and n-grams.")
    overwrite_output_dir: bool = flag(False, "Replace the checkpoints in --output_dir.")


def distill(argv: Sequence[str]) -> dict[str, Any]:
    """Returns what `all_results.json` holds."""
    flags, training = _read_flags(argv)
    output = Output(training, overwrite=flags.overwrite_output_dir)
    texts = _read_texts(flags)
    language, held_out = flags.language or detect_language(texts[:300]), min(len(texts) // 10, _MOST_HELD_OUT)
    logger.info(f"{len(texts):,} distinct texts in the language {language!r}, of which {held_out:,} are held out.")

    with no_library_bars():
        set_seed(training.seed)
        teacher = EncoderTeacher(str(flags.teacher), device=training.device, bf16=training.bf16)
        with training.main_process_first(desc="asking the teacher"):  # The others then find the answers in the cache.
            words = count_words(texts)
            tokenizer = new_tokenizer(teacher, words, language=language, pieces=flags.pieces)
            model = new_base(teacher, tokenizer, words, **read_overrides(flags.config_overrides))
            vectors = teacher.answers(texts)
        trainer = distillation_trainer(
            model, tokenizer, texts, vectors, training, held_out=held_out, table_rate=flags.embedding_learning_rate
        )
        fixed = {f"--{name}": (vars(training) | vars(flags))[name] for name in _FIXED_FLAGS}
        record = {"--teacher": portable(teacher.name), "the training rows": cache_key(texts), **fixed}
        results = output.train(trainer, record)
        results.update(
            eval_cosine=1 - trainer.evaluate()["eval_loss"],
            teacher=portable(teacher.name),
            files=[Path(file).name for file in flags.text or ()],
            language=language,
            texts=len(texts),
            held_out=held_out,
            parameters=model.num_parameters(),
        )
        if training.should_save:
            output.save(trainer, make_base_card(results), results)
            cosine = results["eval_cosine"]
            say(f"Cosine with the teacher on held-out text: {cosine:.3f}\nThe base is in {output.folder}.")
    output.publish_if_asked(trainer)
    return results


def _read_flags(argv: Sequence[str]) -> tuple[DistillArguments, TrainingArguments]:
    parser = FlagParser((DistillArguments, TrainingArguments), "hf-quasitree distill")
    given = parser.read_command_line(argv)
    if missing := [name for name in ("teacher", "text", "output_dir") if name not in given]:
        parser.error(f"--{missing[0]} is needed")
    defaults = {
        **SCHEDULE,
        **device_flags(given),
        "eval_strategy": "epoch",
        "save_strategy": "epoch",
        "save_total_limit": 1,
    }
    values = defaults | given
    return DistillArguments(**fields_for(DistillArguments, values)), TrainingArguments(
        **fields_for(TrainingArguments, values)
    )


def _read_texts(flags: DistillArguments) -> list[str]:
    """The distinct lines that have a word, in a fixed random order."""
    lines = dict.fromkeys(
        line.strip() for file in flags.text or () for _, line in TextFile.open(file, flags.encoding).lines()
    )
    texts = [text for text in lines if text[:1].isalnum() or any(split_sentences(text, max_words=1))]
    texts = [texts[number] for number in np.random.default_rng(0).permutation(len(texts))[: flags.max_train_samples]]
    if len(texts) < _FEWEST_TEXTS:
        raise ValueError(f"--text has only {len(texts)} distinct texts. Give files with thousands, one on each line.")
    return texts
