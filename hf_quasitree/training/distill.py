"""`hf-quasitree distill`: training a new base to give a sentence encoder's embeddings, and saving it with its card."""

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
    BASE,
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
from ..encoder_names import CHAIN, as_tree_encoder, name_encoder
from ..formats.text_files import TextFile
from ..loop.devices import device_flags
from ..loop.table_rows import freeze_rare_rows
from ..messages import no_library_bars, say
from ..models.modeling_quasitree import QuasiTreeModel
from ..models.tokenization_quasitree import QuasiTreeTokenizer
from ..planning.flags import FlagParser, asks_for_steps, fields_for, read_overrides
from ..planning.saved_plan import SavedPlan
from ..publishing.base_cards import make_base_card
from ..serving.with_torch import TorchModel
from ..text.words import is_blank
from .output import Output, Results

logger = logging.getLogger(__name__)

_FEWEST_TEXTS = 20
_MOST_HELD_OUT = 2000
_DEFAULTS = {**SCHEDULE, "eval_strategy": "epoch", "save_strategy": "epoch", "save_total_limit": 1}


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


def distill(argv: Sequence[str]) -> Results:
    """Takes the command's arguments. Returns what `all_results.json` holds."""
    given = _read_flags(argv)
    resumed = SavedPlan.to_resume(given.get("resume_from_checkpoint"), given["output_dir"])
    values = _DEFAULTS | device_flags(given) | (resumed.flags if resumed else {}) | given
    flags = DistillArguments(**fields_for(DistillArguments, values))
    training = TrainingArguments(**fields_for(TrainingArguments, values))
    fields = as_tree_encoder(resumed.config if resumed else BASE) | read_overrides(flags.config_overrides)
    output = Output(training, overwrite=flags.overwrite_output_dir, keep_steps=asks_for_steps(given))
    with output:
        with no_library_bars():
            results = _distill(flags, training, name_encoder(fields, CHAIN), output)
        output.publish_if_asked()
    return results


def _distill(flags: DistillArguments, training: TrainingArguments, config: dict[str, Any], output: Output) -> Results:
    texts = _read_texts(flags)
    language = flags.language or detect_language(texts[:300])
    held_out = min(len(texts) // 10, _MOST_HELD_OUT)
    logger.info(f"{len(texts):,} distinct texts in the language {language!r}, of which {held_out:,} are held out.")

    set_seed(training.seed)
    teacher = EncoderTeacher(str(flags.teacher), device=training.device, bf16=training.bf16)
    with training.main_process_first(desc="asking the teacher"):  # The other processes then find it in the cache.
        if not flags.keep_rare_words:
            rare = RareWords(texts[held_out:], teacher.pieces.__contains__, language)
            texts[held_out:] = [rare.hide([text])[0] for text in texts[held_out:]]
        to_learn = texts if flags.keep_rare_words else texts[held_out:]
        model, tokenizer = _untrained_base(flags, training, config, teacher, to_learn, language)
        vectors = teacher.answers(texts)
    if not flags.keep_rare_words:
        freeze_rare_rows(model, counted_texts(to_learn, tokenizer), training.device)

    trainer = distillation_trainer(
        model, tokenizer, texts, vectors, training, held_out=held_out, table_rate=flags.embedding_learning_rate
    )
    checks = {"--teacher": portable(teacher.name), "the training rows": cache_key(texts)}
    results = output.train(trainer, SavedPlan.of_a_base(training, flags, config, checks))

    cosine = _mean_cosine(TorchModel(model.eval(), tokenizer, truncation=True), texts[:held_out], vectors[:held_out])
    results.update(
        eval_cosine=cosine,
        teacher=portable(teacher.name),
        files=[Path(file).name for file in flags.text or ()],
        language=language,
        texts=len(texts),
        held_out=held_out,
        parameters=model.num_parameters(),
    )
    if training.should_save:
        output.save(trainer, make_base_card(results), results)
        say(f"Cosine with the teacher on held-out text: {cosine:.3f}\nThe base is in {output.folder}.")
    return results


def _untrained_base(
    flags: DistillArguments,
    training: TrainingArguments,
    config: dict[str, Any],
    teacher: EncoderTeacher,
    texts: Sequence[str],
    language: str,
) -> tuple[QuasiTreeModel, QuasiTreeTokenizer]:
    """Builds the student model and its tokenizer, ready for distillation.

    The vocabulary and embedding tables come from the teacher or, with `--tables_from`, from another base of it.
    """
    if not flags.tables_from:
        words = count_words(texts, keep_rare_words=flags.keep_rare_words)
        tokenizer = base_tokenizer(teacher, words, training, language=language, pieces=flags.pieces)
        return new_base(teacher, tokenizer, words, config), tokenizer
    earlier = TorchModel.load(flags.tables_from, device="cpu")
    if not earlier.is_base or earlier.model.config.sentence_size != teacher.config.hidden_size:
        raise ValueError(f"{flags.tables_from} is not a base of {teacher.name}. Leave out --tables_from.")
    return base_from_tables(earlier.model, config), earlier.tokenizer


def _mean_cosine(student: TorchModel, texts: Sequence[str], vectors: np.ndarray) -> float:
    """Between the student's embeddings of the texts and the teacher's `vectors`."""
    vectors = vectors.astype(np.float32)
    return float(np.mean((student.embed(texts) * vectors).sum(1) / np.linalg.norm(vectors, axis=1)))


def _read_flags(argv: Sequence[str]) -> dict[str, Any]:
    parser = FlagParser((DistillArguments, TrainingArguments), "hf-quasitree distill")
    given = parser.read_command_line(argv)
    if missing := [name for name in ("teacher", "text", "output_dir") if name not in given]:
        parser.error(f"--{missing[0]} is needed")
    return given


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
