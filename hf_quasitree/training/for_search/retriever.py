"""`train retriever`: tuning a base on pairs that belong together, and measuring whether an Index gains by it."""

from __future__ import annotations

import logging
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from transformers import TrainingArguments, set_seed

from ...data.arguments import ReadingArguments, flag
from ...data.cache import cache_key
from ...data.examples import BadRows
from ...data.languages import detect_language
from ...data.prepared_corpus import portable
from ...data.rare_words import RareWords
from ...distillation.bases import counted_texts
from ...encoder_names import has_sentence_embedding
from ...evaluation.head_reviews import luck, verdict
from ...loop.devices import device_flags
from ...loop.table_rows import freeze_rare_rows
from ...loop.throwaway import for_a_throwaway, train_quietly
from ...loop.trainer import QuasiTreeTrainer
from ...messages import no_library_bars, say
from ...planning.flags import FlagParser, asks_for_steps, fields_for
from ...planning.saved_plan import SavedPlan
from ...publishing.base_cards import make_retriever_card
from ...serving.with_torch import TorchModel
from ...text.markup import without_markup
from ..output import Output, Results
from .positive_pairs import PositivePair, found_first, hold_out, read_pairs
from .ranking import PairRows, ranking_loss

logger = logging.getLogger(__name__)

_DEFAULTS: dict[str, Any] = {
    "output_dir": "out/retriever",
    "optim": "adamw_torch",
    "learning_rate": 1e-3,
    "max_grad_norm": 0.0,
    "per_device_train_batch_size": 32,
    "save_strategy": "epoch",
    "save_total_limit": 1,
    "report_to": [],
}
_MOST_EPOCHS = 10
_PAIRS_IN_ALL_EPOCHS = 30_000
_LEARNED_CHARACTERS = 1000
"""Of a long text. More would leave a batch too few entries to tell apart."""


@dataclass(frozen=True)
class RetrieverArguments(ReadingArguments):
    """The pairs, the base, and the parts of the recipe that `TrainingArguments` has no flag for."""

    data: str | None = flag(None, "A table with two texts in each row, such as a question and its answer.")
    model_name_or_path: str = flag("base", "The base to tune. Default: the packaged one.")
    language: str | None = flag(None, "The language's code. Default: detected.")
    skip_bad_rows: bool = flag(False, "Report and skip rows that cannot be read, rather than stop.")
    keep_rare_words: bool = flag(False, "Learn from words in under three texts too, which the base can then reveal.")
    embedding_learning_rate: float = flag(1e-2, "The learning rate of the word tables.")
    overwrite_output_dir: bool = flag(False, "Replace the checkpoints in --output_dir.")


def train_retriever(argv: Sequence[str]) -> Results:
    """Takes the command's arguments. Returns what `all_results.json` holds."""
    parser = FlagParser((RetrieverArguments, TrainingArguments), "hf-quasitree train retriever", takes_any_table=True)
    given = parser.read_command_line(argv)
    if "data" not in given:
        parser.error("Name a file of pairs")
    resumed = SavedPlan.to_resume(given.get("resume_from_checkpoint"), (_DEFAULTS | given)["output_dir"])
    values = _DEFAULTS | device_flags(given) | (resumed.flags if resumed else {}) | given
    flags = RetrieverArguments(**fields_for(RetrieverArguments, values))
    pairs = read_pairs(given["data"], flags, BadRows(flags.skip_bad_rows))
    epochs = int(np.clip(_PAIRS_IN_ALL_EPOCHS // len(pairs), 1, _MOST_EPOCHS))
    training = TrainingArguments(**fields_for(TrainingArguments, {"num_train_epochs": epochs} | values))
    with Output(training, overwrite=flags.overwrite_output_dir, keep_steps=asks_for_steps(given)) as output:
        with no_library_bars():
            results = _Tuning(flags, training, pairs).run(output)
        output.publish_if_asked()
    return results


class _Tuning:
    def __init__(self, flags: RetrieverArguments, training: TrainingArguments, pairs: list[PositivePair]) -> None:
        self.flags = flags
        self.training = training
        self.pairs = pairs
        self.language = flags.language or detect_language([pair.query for pair in pairs[:300]])

    def run(self, output: Output) -> Results:
        """The saved base learns from all the pairs. A throwaway one, which is denied some, gives the figures."""
        retrieval = self._measure()
        trainer = self._trainer(self.pairs, self.training)
        base = portable(self.flags.model_name_or_path)
        checks = {"--model_name_or_path": base, "the training rows": cache_key(self.pairs)}
        results = output.train(trainer, SavedPlan.of_a_base(self.training, self.flags, {}, checks))
        results.update(retrieval=retrieval, pairs=len(self.pairs), base=base, language=self.language)
        if self.training.should_save:
            output.save(trainer, make_retriever_card(results), results)
            say(_summary(retrieval, output))
        return results

    def _measure(self) -> dict[str, Any]:
        to_learn, held_out = hold_out(self.pairs)
        logger.info(f"{len(self.pairs):,} distinct pairs. First learning from {len(to_learn):,}, to test on the rest.")
        trainer = self._trainer(to_learn, for_a_throwaway(self.training))
        before = found_first(self.flags.model_name_or_path, self.pairs, held_out, self.language)
        train_quietly(trainer)
        with tempfile.TemporaryDirectory() as folder:
            trainer.model.save_pretrained(folder)
            trainer.processing_class.save_pretrained(folder)
            after = found_first(folder, self.pairs, held_out, self.language)
        spread = luck(np.mean, after, before)
        return {
            "queries": len(after),
            "entries": len({pair.entry for pair in self.pairs}),
            "before": before.mean(),
            "after": after.mean(),
            "margin": spread,
            "verdict": verdict(after.mean() - before.mean(), spread),
        }

    def _trainer(self, pairs: Sequence[PositivePair], training: TrainingArguments) -> QuasiTreeTrainer:
        set_seed(training.seed)
        base = TorchModel.load(self.flags.model_name_or_path, device="cpu")
        if not (base.is_base and has_sentence_embedding(vars(base.model.config))):
            raise ValueError(
                f"{self.flags.model_name_or_path} is not a base. Name a folder that `distill` or `train retriever` "
                "wrote, or leave out --model_name_or_path."
            )
        pairs = [PositivePair(*(without_markup(text)[:_LEARNED_CHARACTERS] for text in pair)) for pair in pairs]
        if not self.flags.keep_rare_words:
            rare = RareWords(chain.from_iterable(pairs), base.tokenizer._vocabulary.knows, self.language)
            pairs = [PositivePair(*rare.hide(pair)) for pair in pairs]
            texts = list(chain.from_iterable(pairs))
            freeze_rare_rows(base.model, counted_texts(texts, base.tokenizer), training.device)
        return QuasiTreeTrainer(
            model=base.model,
            args=training,
            train_dataset=PairRows(pairs, base.tokenizer, self.language),
            processing_class=base.tokenizer,
            compute_loss_func=lambda output, labels, **_: ranking_loss(output.pooler_output, labels),
            embedding_learning_rate=self.flags.embedding_learning_rate,
        )


def _summary(retrieval: dict[str, Any], output: Output) -> str:
    figures = (
        "For {queries:,} held-out questions, the right one of {entries:,} entries comes first for {after:.1%} after "
        "tuning, and for {before:.1%} before (± {margin:.1%}): {verdict}."
    ).format(**retrieval)
    return f"{figures}\nThe base is in {output.folder}. Give that to Index as its model."
