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
from ..data.prepared_corpus import portable
from ..data.rare_words import RareWords
from ..distillation.bases import (
    SCHEDULE,
    TABLE_RATE,
    base_from_tables,
    base_tokenizer,
    counted_texts,
    distillation_trainer,
    new_base,
)
from ..distillation.pieces import count_words
from ..distillation.teachers import EncoderTeacher
from ..formats.text_files import TextFile
from ..loop.devices import device_flags
from ..loop.resuming import earlier_recipe, format_of_run
from ..loop.table_rows import freeze_rare_rows
from ..messages import no_library_bars, say
from ..models.modeling_quasitree import QuasiTreeModel
from ..models.tokenization_quasitree import QuasiTreeTokenizer
from ..packaged import FORMAT_VERSION
from ..planning.flags import FlagParser, fields_for, read_overrides
from ..publishing.base_cards import make_base_card
from ..serving.with_torch import TorchModel
from ..text.words import is_blank
from .output import Output, asks_for_steps

logger = logging.getLogger(__name__)

_FEWEST_TEXTS = 20
_MOST_HELD_OUT = 2000
_FIXED_FLAGS = (
    *("learning_rate", "embedding_learning_rate", "per_device_train_batch_size", "seed", "weight_decay"),
    *("pieces", "keep_rare_words"),
)


@dataclass
class DistillArguments:
    """The teacher, the text, and the parts of the recipe that `TrainingArguments` has no flag for."""

    teacher: str | None = flag(None, "A sentence encoder: a Hub repo or a folder.")
    text: list[str] | None = flag(None, "Files with one text a line.")
    encoding: str | None = flag(None, "Their encoding. Default: detected.")
    language: str | None = flag(None, "The language's code. Default: detected.")
    max_train_samples: int | None = flag(None, "Use a fixed random subset of this many texts.")
    keep_rare_words: bool = flag(False, "Learn from words in under three texts too, which the base can then reveal.")
    tables_from: str | None = flag(None, 'A base of this teacher, or "base": start from its vocabulary and tables.')
    pieces: int = flag(28_000, "How many of the teacher's word pieces to keep.")
    config_overrides: str = flag("", "Config fields to change, as in hidden_size=128,num_hidden_layers=3.")
    embedding_learning_rate: float = flag(TABLE_RATE, "The learning rate of the tables of pieces and n-grams.")
    overwrite_output_dir: bool = flag(False, "Replace the checkpoints in --output_dir.")


def distill(argv: Sequence[str]) -> dict[str, Any]:
    """Returns what `all_results.json` holds."""
    flags, training, keep_steps = _read_flags(argv)
    with Output(training, overwrite=flags.overwrite_output_dir, keep_steps=keep_steps) as output:
        return _distill(flags, training, output)


def _distill(flags: DistillArguments, training: TrainingArguments, output: Output) -> dict[str, Any]:
    texts = _read_texts(flags)
    language, held_out = flags.language or detect_language(texts[:300]), min(len(texts) // 10, _MOST_HELD_OUT)
    logger.info(f"{len(texts):,} distinct texts in the language {language!r}, of which {held_out:,} are held out.")

    with no_library_bars():
        set_seed(training.seed)
        shape, _ = earlier_recipe(training.resume_from_checkpoint, training.output_dir)
        teacher = EncoderTeacher(str(flags.teacher), device=training.device, bf16=training.bf16)
        with training.main_process_first(desc="asking the teacher"):  # The others then find the answers in the cache.
            if not flags.keep_rare_words:
                rare = RareWords(texts[held_out:], teacher.pieces.__contains__, language)
                texts[held_out:] = [rare.hide([text])[0] for text in texts[held_out:]]
            to_learn = texts if flags.keep_rare_words else texts[held_out:]
            model, tokenizer = _starting_base(flags, training, teacher, to_learn, language, shape)
            vectors = teacher.answers(texts)
        if not flags.keep_rare_words:
            freeze_rare_rows(model, counted_texts(to_learn, tokenizer), training.device)
        trainer = distillation_trainer(
            model, tokenizer, texts, vectors, training, held_out=held_out, table_rate=flags.embedding_learning_rate
        )
        fixed = {f"--{name}": (vars(training) | vars(flags))[name] for name in _FIXED_FLAGS}
        record = {
            "--teacher": portable(teacher.name),
            "the training rows": cache_key(texts),
            "format": 2 if shape else FORMAT_VERSION,
            **fixed,
        }
        results = output.train(trainer, record)
        results.update(
            eval_cosine=_mean_cosine(TorchModel(model.eval(), tokenizer, True), texts[:held_out], vectors[:held_out]),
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


def _starting_base(
    flags: DistillArguments,
    training: TrainingArguments,
    teacher: EncoderTeacher,
    texts: Sequence[str],
    language: str,
    shape: dict[str, Any],
) -> tuple[QuasiTreeModel, QuasiTreeTokenizer]:
    overrides = shape | read_overrides(flags.config_overrides)
    if not flags.tables_from:
        words = count_words(texts, keep_rare_words=flags.keep_rare_words)
        tokenizer = base_tokenizer(teacher, words, training, language=language, pieces=flags.pieces)
        return new_base(teacher, tokenizer, words, **overrides), tokenizer
    earlier = TorchModel.load(flags.tables_from, device="cpu")
    if not earlier.is_base or earlier.model.config.sentence_size != teacher.config.hidden_size:
        raise ValueError(f"{flags.tables_from} is not a base of {teacher.name}. Leave out --tables_from.")
    return base_from_tables(earlier.model, **overrides), earlier.tokenizer


def _mean_cosine(student: TorchModel, texts: Sequence[str], vectors: np.ndarray) -> float:
    embeddings, vectors = student._compute(student._encode([texts]), embed=True), vectors.astype(np.float32)
    return float(np.mean((embeddings * vectors).sum(1) / np.linalg.norm(vectors, axis=1)))


def _read_flags(argv: Sequence[str]) -> tuple[DistillArguments, TrainingArguments, bool]:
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
    if format_of_run(given.get("resume_from_checkpoint"), given["output_dir"]) < FORMAT_VERSION:
        defaults["keep_rare_words"] = True
    flags, training = (kind(**fields_for(kind, defaults | given)) for kind in (DistillArguments, TrainingArguments))
    return flags, training, asks_for_steps(given)


def _read_texts(flags: DistillArguments) -> list[str]:
    """The distinct lines that have a word, in a fixed random order."""
    lines = dict.fromkeys(
        line.strip() for file in flags.text or () for _, line in TextFile.open(file, flags.encoding).lines()
    )
    texts = [text for text in lines if not is_blank(text)]
    texts = [texts[number] for number in np.random.default_rng(0).permutation(len(texts))[: flags.max_train_samples]]
    if len(texts) < _FEWEST_TEXTS:
        raise ValueError(f"--text has only {len(texts)} distinct texts. Give files with thousands, one on each line.")
    return texts
