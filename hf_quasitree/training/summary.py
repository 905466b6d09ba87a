"""What a run records about itself, and what it tells the user as it goes."""

from __future__ import annotations

import logging
import platform
import sys
from typing import Any

import torch
from tqdm.auto import tqdm
from transformers import TrainerCallback

from ..data.prepared_corpus import PreparedCorpus, portable
from ..evaluation.abstaining import describe
from ..evaluation.metrics import SHOWN
from ..evaluation.review import BASELINES
from ..loop.trainer import QuasiTreeTrainer, word_tables
from ..planning.plan import Settings
from ..publishing.cards import NO_ESTIMATE

logger = logging.getLogger(__name__)

_SETTINGS = (
    *("learning_rate", "weight_decay", "warmup_steps", "max_grad_norm", "per_device_train_batch_size"),
    *("gradient_accumulation_steps", "num_train_epochs", "seed", "bf16", "fp16", "load_best_model_at_end"),
)
_OWN_SETTINGS = (
    *("embedding_learning_rate", "muon_learning_rate", "optimizer_ladder", "average_decay", "early_stopping_patience"),
    *("class_weights", "calibrate"),
)


def announce(settings: Settings) -> str:
    """The choices that were made for a user's own data."""
    assert settings.corpus and settings.corpus.outline
    outline, data, model = settings.corpus.outline, settings.data, settings.model
    classes = [
        f"{name} ({size:,})" for name, size in zip(settings.corpus.task.class_names, outline.class_sizes, strict=True)
    ]
    chosen = {
        "model": model.model,
        "tree": data.tree,
        "language": data.language,
        "parser": None if outline.tree and data.tree else data.parser,
        "vectors": data.vectors,
        "num_train_epochs": settings.training.num_train_epochs,
        "metric_for_best_model": settings.training.load_best_model_at_end and settings.training.metric_for_best_model,
        "class_weights": model.class_weights,
        "tune_threshold": model.tune_threshold,
    }
    flags = " ".join(f"--{name} {value}" for name, value in chosen.items() if value)
    if not settings.corpus.has_rows:
        return f"There are no rows, so the model learns from the names of its {len(classes)} labels.\nUsing {flags}"
    return (
        f"{settings.corpus.name}: {outline.rows:,} {'pairs' if outline.pairs else 'texts'}"
        f"{' with their own trees' if outline.tree else ''}, "
        f"{'labelled ' + ', '.join(classes[:20]) + ', ...' * (len(classes) > 20) if classes else 'with a score'}.\n"
        f"Using {flags}"
    )


class Progress(TrainerCallback):
    """One bar with the latest loss and dev metric or, with `--disable_tqdm`, a line for each evaluation."""

    def __init__(self) -> None:
        self.bar: Any = None
        self.figures: dict[str, str] = {}

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.bar = tqdm(
            desc="Training",
            total=state.max_steps,
            initial=state.global_step,
            unit="step",
            dynamic_ncols=True,
            mininterval=0.2 if sys.stderr.isatty() else 30,  # A log file keeps every redrawing.
            maxinterval=30,
            disable=args.disable_tqdm or not state.is_world_process_zero,
        )

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self.bar.update()

    def on_log(self, args: Any, state: Any, control: Any, *, logs: dict[str, float], **_: Any) -> None:
        metric = (args.metric_for_best_model or "loss").removeprefix("eval_")
        names = {"loss": "loss", f"eval_{metric}": f"dev {metric}"}
        self.figures.update({shown: f"{logs[name]:.4g}" for name, shown in names.items() if name in logs})
        line = ", ".join(f"{name} {figure}" for name, figure in self.figures.items())
        self.bar.set_postfix_str(line, refresh=False)
        if args.disable_tqdm and ("loss" if args.eval_strategy == "no" else "eval_loss") in logs:
            logger.info(f"Step {state.global_step} of {state.max_steps}: {line}")

    def close(self, *_: Any, **__: Any) -> None:
        if self.bar is not None:
            self.bar.close()

    on_train_end = close


def describe_run(settings: Settings, prepared: PreparedCorpus, trainer: QuasiTreeTrainer) -> dict[str, Any]:
    """Enough to repeat the run, and no local path."""
    model, training = trainer.model, settings.training
    table = sum(each.weight.numel() for each in word_tables(model))
    tokenizer = prepared.tokenizer
    needs_parser = tokenizer.tree or tokenizer.noun_chunks or tokenizer.language != "en"
    hardware = f"{platform.machine()} {training.device.type.upper()}, {torch.get_num_threads()} thread(s)"
    return {
        "data": {
            **{name: fact for name, fact in prepared.facts.items() if name not in ("label_texts", "task_fields")},
            "train_samples": len(prepared.splits["train"]) * prepared.facts.get("has_rows", True),
            "inference_parser": tokenizer.parser if needs_parser else None,
        },
        "model": {
            "name": settings.model.model,
            "recipe": settings.model.recipe,
            "pairs": model.config.pairs,
            **({"base_model": portable(base)} if (base := settings.model.model_name_or_path) else {}),
            **settings.config,
            **settings.overrides,
        },
        "training": {
            **{name: getattr(training, name) for name in _SETTINGS},
            **{name: getattr(settings.model, name) for name in _OWN_SETTINGS},
            "optim": training.optim.value,
            "lr_scheduler_type": training.lr_scheduler_type.value,
        },
        "hardware": torch.cuda.get_device_name() if training.device.type == "cuda" else hardware,
        "processes": training.world_size,
        "parameters": model.num_parameters() - table,
        "word_table_parameters": table,
    }


def summarize(results: dict[str, Any]) -> str:
    """The model's figures beside the baselines', and a verdict."""
    if found := results.get("reranking"):
        return (
            "For {queries:,} held-out queries, a known duplicate comes first for {reranker:.1%} with the reranker, and "
            "for {retriever:.1%} without (± {margin:.1%}): {verdict}."
        ).format(**found)
    prefix = "test" if "test_samples" in results else "eval"
    if f"{prefix}_samples" not in results:
        return NO_ESTIMATE
    ours = {name: results[key] for name in SHOWN if (key := f"{prefix}_{name}") in results}
    columns = {"model": ours, **{BASELINES[name]: found for name, found in results.get("baselines", {}).items()}}
    if "raw_text" in results:
        columns["from text"] = results["raw_text"]
    split = "dev" if prefix == "eval" else "test" if "test_loss" in results else "folds"
    heading = f"{split}, {results[f'{prefix}_samples']:,} rows"
    lines = [f"{heading:<20}" + "".join(f"{name:>11}" for name in columns)]
    lines += [f"{name:<20}" + "".join(_cell(found.get(name)) for found in columns.values()) for name in ours]
    if spread := results.get("margin"):
        lines.append(f"On other such rows, the model's {results['deciding_metric']} may differ by ± {spread:.4f}.")
    if split == "folds":
        lines.append("These figures are from cross-validation. The model itself learned from all the rows.")
    for split, count in results["data"].get("repeats_of_training", {}).items():
        lines.append(f"{count:,} of the given {split} rows are in training too, and were left out.")
    if lead := results.get("lead"):
        verdict = "against {rival}: {value:+.4f} ± {margin:.4f}, {verdict}.".format(**lead)
        advice = " Try more rows, other --vectors, or --model_name_or_path." * (lead["value"] <= 0)
        lines.append(f"By {results['deciding_metric']}, {verdict}{advice}")
    if copied := results.get("copy_of"):
        agreement = f"{ours['accuracy']:.1%}" if "accuracy" in ours else f"a correlation of {ours['pearson']:.3f}"
        lines.append(f"On held-out texts, the copy's agreement with {copied['name']} is {agreement}.")
        lines.append(f"It is {copied['times_as_fast']:,.0f} times as fast.")
    if results["data"]["dataset"] == "custom" and results.get("abstaining"):
        lines += ["", describe(results["abstaining"]), ""]
    return "\n".join(lines)


def _cell(figure: float | None) -> str:
    return f"{'-':>11}" if figure is None else f"{figure:>11.4f}"
