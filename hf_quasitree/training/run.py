"""A whole run: prepare, train, choose on dev, test, and leave a finished checkpoint."""

from __future__ import annotations

import json
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

from transformers import set_seed

from ..data.prepared import Prepared
from ..models.processing_quasitree import QuasiTreeProcessor
from .building import build_model, fit_config, load_vectors, make_config
from .cards import describe_run, write_card
from .metrics import score_logits
from .optimizers import parse_ladder
from .plan import Plan
from .preparation import prepare
from .trainer import QuasiTreeTrainer

logger = logging.getLogger(__name__)

RESULTS = "all_results.json"


def run(plan: Plan, build: Callable[[Any, Any], Any] = build_model) -> dict[str, Any]:
    """Returns what `all_results.json` holds. `build` makes the model from its config and the tokenizer."""
    folder, settings = Path(plan.training.output_dir), plan.training
    if (folder / RESULTS).exists() and not (plan.model.overwrite_output_dir or settings.resume_from_checkpoint):
        raise FileExistsError(
            f"{folder} holds a finished checkpoint. Choose another --output_dir, or pass --overwrite_output_dir."
        )
    wants_chunks = bool(
        getattr(make_config(plan), "phrase_size", 0)
    )  # This also checks the config before any long work.
    with settings.main_process_first(desc="preparing the data"):  # The others then find it in the cache.
        prepared = prepare(plan.dataset, plan.data, noun_chunks=wants_chunks)
    if plan.data.prepare_only:
        if settings.should_save:
            prepared.save(folder)
            logger.info(f"Prepared. Train with the same flags and --data {folder}.")
        return {}

    trainer = make_trainer(plan, prepared, build)
    results = dict(trainer.train(resume_from_checkpoint=settings.resume_from_checkpoint).metrics)
    for split, prefix in (("validation", "eval"), ("test", "test")):
        if split in prepared.splits:
            results.update(trainer.predict(prepared.splits[split], metric_key_prefix=prefix).metrics)
    results.update(describe_run(plan, prepared, trainer))
    if settings.should_save:
        trainer.model.save_pretrained(folder)
        QuasiTreeProcessor(prepared.tokenizer).save_pretrained(folder)
        write_card(folder, results)
        (folder / RESULTS).write_text(json.dumps(results, indent=2, sort_keys=True) + "\n", encoding="utf-8")  # Last.
    return results


def make_trainer(plan: Plan, prepared: Prepared, build: Callable[[Any, Any], Any] = build_model) -> QuasiTreeTrainer:
    set_seed(plan.training.seed)
    model = build(fit_config(plan, prepared), prepared.tokenizer)
    load_vectors(model, prepared)
    return QuasiTreeTrainer(
        model=model,
        args=plan.training,
        train_dataset=prepared.splits["train"],
        eval_dataset=prepared.splits["validation"],
        processing_class=prepared.tokenizer,
        compute_metrics=lambda output: score_logits(
            output.predictions, output.label_ids, prepared.facts["label_names"]
        ),
        embedding_learning_rate=plan.model.embedding_learning_rate,
        optimizer_ladder=parse_ladder(plan.model.optimizer_ladder),
        ladder_patience=plan.model.ladder_patience,
        average_decay=plan.model.average_decay,
    )
